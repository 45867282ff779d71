#include "api/weight.h"

#include "api/indexes.h"
#include "paxos/register.h"
#include "plan/spec.h"

/* A decoded message is several times its packed size, and a request holds a few copies of it. */
#define COPIES_FOR_READ 12
#define COPIES_FOR_CHANGE 60

/* Of a request whose size shows only in the other peers' answers. */
#define UNKNOWN_WEIGHT ((size_t)12 << 20)

#define NAMESAKES_WEIGHED 16

/* The packed size of the records that the id or name may mean here; 0 if there is none. */
static size_t record_bytes(struct core *core, const char *target)
{
    const struct entry *entry = entry_find(core, target);
    struct entries named =
        entry ? (struct entries){0} : indexes_by_name(core, target, NAMESAKES_WEIGHED);
    size_t bytes = entry ? register_chosen_bytes(entry).len : 0;
    for (size_t i = 0; i < named.count; i++)
        bytes += register_chosen_bytes(named.items[i]).len;
    return bytes;
}

static size_t weight_of_record(struct core *core, const Request *request, size_t copies)
{
    size_t bytes = record_bytes(core, request->id);
    return bytes ? bytes * copies : UNKNOWN_WEIGHT;
}

size_t weight_of_request(struct core *core, const Request *request)
{
    size_t own = protobuf_c_message_get_packed_size(&request->base) * COPIES_FOR_READ;
    switch (request->body_case) {
    case REQUEST__BODY_CREATE: {
        const Spec *spec = request->create->spec;
        size_t slots = spec->rolling && !spec->when_idle ? SLOTS_MAX : request->create->n_slots;
        /* The forecast for maintenance lists the reservations that it affects. */
        own += spec->kind == KIND__MAINTENANCE && request->dry_run ? UNKNOWN_WEIGHT : 0;
        return own + slots * spec_weight(spec, spec->need, core->config->member_count);
    }
    case REQUEST__BODY_ALTER:
    case REQUEST__BODY_PATCH:
    case REQUEST__BODY_DELETE: {
        /* A new list of hosts may go to every occurrence. */
        size_t most_slots = MIN(record_bytes(core, request->id) / 64 + 1, SLOTS_MAX);
        return own * (request->body_case == REQUEST__BODY_DELETE ? 1 : most_slots) +
               weight_of_record(core, request, COPIES_FOR_CHANGE);
    }
    case REQUEST__BODY_SHOW:
    case REQUEST__BODY_JOB_QUERY:
        return own + weight_of_record(core, request, COPIES_FOR_READ);
    case REQUEST__BODY_LIST:
    case REQUEST__BODY_USAGE:
    case REQUEST__BODY_FOREIGN:
        return own + UNKNOWN_WEIGHT;
    case REQUEST__BODY_NODES:
        return request->occupancy->period->end ? own + UNKNOWN_WEIGHT : 0;
    default:
        return 0;
    }
}

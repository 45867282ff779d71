#include "api/validate.h"

#include "base/hostset.h"
#include "base/moment.h"
#include "partition/partition.h"
#include "plan/fit.h"
#include "plan/licenses.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

/* The actions that a client may have recorded in the history. */
static char *const ACTIONS[] = {"", "alter", "move", "skip"};

static Reply *check_partition(struct core *core, const char *name)
{
    struct words known = peers_active(core);
    if (words_have(known.items, known.count, name))
        return NULL;
    const nodeset *nodes;
    for (size_t i = 0; i < machine_queue_count(partition_machine(core)); i++)
        if (text_equal(machine_queue(partition_machine(core), i, &nodes)->name, name))
            return reply_failure(core, FAILURE__STATUS__REFUSED, "unknown_partition",
                                 "%s is a queue of %s, and resv's partitions are whole clusters; "
                                 "use --queue %s, or name its nodes for maintenance",
                                 name, core->self->name, name);
    return reply_failure(core, FAILURE__STATUS__REFUSED, "unknown_partition",
                         "there is no partition '%s'; did you mean %s? See 'resv status'. For a "
                         "Slurm partition, use --queue",
                         text_shorten(core->arena, name, 60),
                         text_nearest(name, (const char *const *)known.items, known.count));
}

static Reply *check_partitions(struct core *core, const Need *need)
{
    Reply *refusal = NULL;
    PB_EACH (char, name, need, partitions)
        refusal = refusal ? refusal : check_partition(core, name);
    PB_EACH (Share, share, need, shares)
        refusal =
            refusal || !share->partition[0] ? refusal : check_partition(core, share->partition);
    struct counts licenses = counts_read(core->arena, need->licenses);
    for (size_t i = 0; i < licenses.count && !refusal; i++) {
        const char *name = license_partition(core->arena, licenses.items[i].name);
        refusal = name[0] ? check_partition(core, name) : NULL;
    }
    return refusal;
}

static bool check_kind(const Create *asked, int64_t now, struct error *error)
{
    const Spec *spec = asked->spec;
    bool repeats = spec->series->rule[0], has_jobs = spec->need->n_shares > 0;
    if (!asked->n_slots || (asked->n_slots > 1 && !repeats) ||
        (spec->kind != KIND__MAINTENANCE && repeats != (spec->kind == KIND__STANDING)))
        return error_set(
            error, "only a standing reservation or maintenance repeats, and each needs a window");
    if (asked->earliest && (repeats || spec->kind == KIND__JOB || spec->when_idle))
        return error_set(error,
                         "--earliest cannot be combined with --repeat, --job or --when-idle");
    if (spec_is_urgent(spec) && (asked->earliest || asked->is_request))
        return error_set(error, "--urgent cannot be combined with --earliest or --request");
    if (spec->floats_ahead && (asked->earliest || asked->slots[0]->start > now + MINUTE))
        return error_set(error, "--floating holds from now on; leave out --start and --earliest");
    PB_EACH (Share, share, spec->need, shares)
        has_jobs &= share->job[0] && share->partition[0];
    if (spec->kind == KIND__JOB && !has_jobs)
        return error_set(error, "a job's reservation takes the nodes of jobs, and no others; name "
                                "one in each partition");
    PB_EACH (Slot, slot, asked, slots)
        if (slot->has_own_need)
            return error_set(
                error, "all occurrences are booked with the same nodes; change one afterwards");
    return true;
}

static bool check_petition(struct core *core, const Create *asked, struct error *error)
{
    const Spec *spec = asked->spec;
    bool adopts = false;
    PB_EACH (Share, share, spec->need, shares)
        adopts |= share->native[0] != '\0';
    if (spec->kind == KIND__MAINTENANCE || spec->kind == KIND__JOB || adopts)
        return error_set(error, "--request cannot be combined with --job, maintenance or adoption");
    if (protobuf_c_message_get_packed_size(&asked->base) > REQUESTED_BYTES_MAX)
        return error_set(
            error, "a request takes at most %d kB; write hosts as ranges, and users as a @group",
            REQUESTED_BYTES_MAX >> 10);
    /* An operator is shown one length. */
    PB_EACH (Slot, slot, asked, slots)
        if (spec->series->rule[0] && slot->end - slot->start != spec->series->duration)
            return error_set(error, "all occurrences of a request have the length of its series");
    if (asked->earliest && !asked->before)
        return error_set(error, "with --earliest, a request needs --before, and lapses then");
    /* The first attempt under a key may have been in time. create.c checks again. */
    return asked->retry_key[0] || validate_lapse(core, asked, error);
}

bool validate_lapse(struct core *core, const Create *asked, struct error *error)
{
    return (asked->earliest ? asked->before : asked->slots[0]->start) > core->clock->now ||
           error_set(error, "a request lapses at its start; give a --start that leaves the "
                            "operators time to answer");
}

static bool check_for_user(const Create *asked, struct error *error)
{
    if (asked->spec->kind == KIND__MAINTENANCE)
        return error_set(error, "maintenance cannot be booked in a user's name");
    return spec_check_user(asked->for_user, error);
}

static Reply *validate_create(struct core *core, const Create *asked)
{
    struct error error;
    if (!fit_check_size(asked->spec->need->filter, &error) ||
        !spec_check(core->arena, asked->spec, &error) ||
        !check_kind(asked, core->clock->now, &error) ||
        !spec_check_slots(core->arena, asked->spec, asked->slots, asked->n_slots, &error) ||
        !spec_check_text("key", asked->retry_key, NAME_LENGTH_MAX, &error) ||
        (asked->for_user[0] && !check_for_user(asked, &error)) ||
        (asked->is_request && !check_petition(core, asked, &error)))
        return reply_bad_input(core, &error);
    bool is_repeat = asked->retry_key[0]; /* The first attempt may have been in time. */
    if (asked->slots[0]->end <= core->clock->now && !is_repeat)
        return reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input",
                             "the end, %s, has passed",
                             moment_iso(core->arena, asked->slots[0]->end));
    return check_partitions(core, asked->spec->need);
}

static bool check_target(const Request *request, const char *key, struct error *error)
{
    if (!request->id[0] || strlen(request->id) > NAME_LENGTH_MAX)
        return error_set(error, "give a reservation's id or name");
    return spec_check_text("key", key, NAME_LENGTH_MAX, error);
}

static bool check_list(const List *list, struct error *error)
{
    if (list->n_cursors > PEERS_MAX || list->n_since > PEERS_MAX)
        return error_set(error, "a list has at most one cursor and one mark for each peer");
    return spec_check_text("name", list->name, NAME_LENGTH_MAX, error) &&
           spec_check_text("user", list->creator, NAME_LENGTH_MAX, error);
}

Reply *validate_request(struct core *core, const Request *request)
{
    struct error error;
    bool is_valid = true;
    switch (request->body_case) {
    case REQUEST__BODY_CREATE:
        return validate_create(core, request->create);
    case REQUEST__BODY_ALTER:
        is_valid = check_target(request, request->alter->retry_key, &error);
        break;
    case REQUEST__BODY_PATCH:
        is_valid = check_target(request, request->patch->retry_key, &error);
        break;
    case REQUEST__BODY_DELETE:
        is_valid = check_target(request, request->delete_->retry_key, &error);
        break;
    case REQUEST__BODY_SHOW:
    case REQUEST__BODY_JOB_QUERY:
        is_valid = check_target(request, "", &error);
        break;
    case REQUEST__BODY_LIST:
        is_valid = check_list(request->list, &error);
        break;
    case REQUEST__BODY_NODES:
        is_valid = spec_check_text("queue", request->occupancy->queue, NAME_LENGTH_MAX, &error) &&
                   (request->occupancy->n_partitions <= PEERS_MAX ||
                    error_set(&error, "a site has at most %d partitions", PEERS_MAX));
        break;
    case REQUEST__BODY_TOKEN:
        is_valid = !request->token->user[0] || spec_check_user(request->token->user, &error);
        break;
    case REQUEST__BODY_MEMBERSHIPS:
        is_valid = spec_check_user(request->memberships->user, &error);
        break;
    case REQUEST__BODY_POWER:
        is_valid =
            hostset_measure(core->arena, request->power->nodes, &(struct hostset_size){0}, &error);
        break;
    case REQUEST__BODY_SPENDING:
    case REQUEST__BODY__NOT_SET:
        return reply_failure(
            core, FAILURE__STATUS__BAD_INPUT, "unknown_request",
            "this resvd does not know the request; upgrade it to the version of resv");
    default:
        break;
    }
    return is_valid ? NULL : reply_bad_input(core, &error);
}

static bool check_answer(struct arena *arena, const Request *request, struct error *error)
{
    const Alter *alter = request->alter;
    struct hostset_size size = {0};
    if (alter->answer == ANSWER__REJECT && !text_trim(arena, alter->remark)[0])
        return error_set(error, "say why the request is rejected, with --reason");
    if (!alter->answer && alter->remark[0])
        return error_set(error, "only the answer to a request takes a reason of its own");
    if (alter->n_assumed && (!request->dry_run || !alter->answer || alter->n_assumed > SLOTS_MAX))
        return error_set(error, "only the dry run of an approval can assume other bookings");
    PB_EACH (Slot, slot, alter, assumed)
        PB_EACH (Shard, shard, slot, shards)
            if (!hostset_measure(arena, shard->nodes, &size, error))
                return false;
    return spec_check_text("reason", alter->remark, REASON_LENGTH_MAX, error);
}

static bool check_update(struct arena *arena, const Alter *alter, const Record *current,
                         struct error *error)
{
    const Spec *spec = alter->spec, *old = current->spec;
    struct hostset_size size = {0};
    if (!old->when_idle)
        return (!alter->resumes && !alter->n_release) ||
               error_set(error, "--resume is for --rolling with --when-idle");
    if (!pb_equal(arena, spec->need, old->need) || !text_equal(spec->action, old->action) ||
        spec->until_released != old->until_released || spec->least_out != old->least_out)
        return error_set(error, "a rolling update keeps its nodes and what it does to them; leave "
                                "nodes out with --release, or delete it and book another");
    if (alter->n_release > PEERS_MAX)
        return error_set(error, "at most %d partitions can be named", PEERS_MAX);
    PB_EACH (Share, share, alter, release)
        if (!hostset_measure(arena, share->hosts, &size, error))
            return false;
    return true;
}

static bool check_alter(struct core *core, const Alter *alter, const Record *current,
                        struct error *error)
{
    const Spec *spec = alter->spec, *old = current->spec;
    const Slot *first = current->n_slots == 1 ? current->slots[0] : NULL;
    if (spec->kind != old->kind || !spec->series->rule[0] != !old->series->rule[0] ||
        spec->when_idle != old->when_idle || (spec->rolling != old->rolling && !old->when_idle))
        return error_set(error, "a reservation cannot change its kind; book another");
    if (spec->over_jobs != old->over_jobs || spec->over_reservations != old->over_reservations)
        return error_set(error, "a reservation cannot become urgent, or cease to be; book another");
    if (spec->replaces_busy != old->replaces_busy || spec->floats_ahead != old->floats_ahead)
        return error_set(error, "--replace-busy and --floating cannot be changed; book another");
    if (alter->earliest && spec_is_urgent(spec))
        return error_set(error, "--earliest is not for an urgent reservation; give a --start");
    if (!words_have(ACTIONS, COUNT_OF(ACTIONS), alter->action))
        return error_set(error, "the action of a change is alter, move or skip");
    if (alter->earliest &&
        (old->kind == KIND__JOB || old->series->rule[0] || old->rolling || !first ||
         (first->n_shards && (first->begun || first->start <= core->clock->now))))
        return error_set(error, "--earliest is for a single reservation that has not started");
    if (alter->allow_absent && old->kind != KIND__MAINTENANCE)
        return error_set(error, "--allow-absent is for maintenance only");
    if (!spec->access->n_users && !spec->access->n_accounts &&
        !pb_equal(core->arena, spec->access, old->access))
        return error_set(error,
                         "that would leave no one who may use it; name a user or an account");
    if (alter->n_slots > SLOTS_MAX)
        return error_set(error, "a reservation has at most %d windows", SLOTS_MAX);
    PB_EACH (Slot, slot, alter, slots)
        if (slot->has_own_need && (spec->kind == KIND__JOB || spec_is_urgent(spec)))
            return error_set(error, "only an occurrence or a batch has nodes of its own");
    return spec_check(core->arena, spec, error) && check_update(core->arena, alter, current, error);
}

/* A few bytes can name many ranges, so the occurrences together get the limit of one list. What
 * they had before is not checked again. */
static bool check_hosts_of_occurrences(struct arena *arena, const Request *request,
                                       const Record *current, struct error *error)
{
    struct hostset_size size = {0};
    PB_EACH (Slot, slot, request->alter, slots) {
        const Slot *old = record_slot(current, slot->number);
        if (!slot->has_own_need ||
            (old && pb_equal(arena, slot->own_need, slot_need(current, old))))
            continue;
        if (request->caller->is_operator)
            size.names = size.bytes = 0;
        PB_EACH (Share, share, slot->own_need, shares)
            if (!hostset_measure(arena, share->hosts, &size, error))
                return error_prefix(error, "together, the occurrences name too many hosts: ");
    }
    return true;
}

/* `old` may be NULL. */
static Reply *check_new_need(struct core *core, const Need *need, const Need *old, Kind kind)
{
    struct error error;
    if (old && pb_equal(core->arena, need, old))
        return NULL;
    PB_EACH (Share, share, need, shares)
        if (share->job[0] || share->native[0])
            return reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input",
                                 "a change cannot take in a job or another reservation; book a new "
                                 "one with --job, or adopt it");
    if (!(old && pb_equal(core->arena, need->filter, old->filter)) &&
        !fit_check_size(need->filter, &error))
        return reply_bad_input(core, &error);
    return spec_check_need(core->arena, need, kind, &error) ? check_partitions(core, need)
                                                            : reply_bad_input(core, &error);
}

Reply *validate_alter(struct core *core, const Request *request, const Record *current)
{
    const Alter *alter = request->alter;
    struct error error;
    if (!check_hosts_of_occurrences(core->arena, request, current, &error) ||
        !check_answer(core->arena, request, &error) || !check_alter(core, alter, current, &error))
        return reply_bad_input(core, &error);
    Reply *refusal =
        check_new_need(core, alter->spec->need, current->spec->need, alter->spec->kind);
    PB_EACH (Slot, slot, alter, slots) {
        const Slot *old = slot->has_own_need ? record_slot(current, slot->number) : NULL;
        if (!refusal && slot->has_own_need)
            refusal = check_new_need(core, slot->own_need, old ? slot_need(current, old) : NULL,
                                     alter->spec->kind);
    }
    return refusal;
}

static int compare_starts(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* One occurrence at a time may be moved off the rule. When the series gets a new time of day,
 * occurrences that were moved earlier shift with it. */
static struct starts altered_starts(struct core *core, const Alter *alter, const Record *current)
{
    struct starts starts = {0};
    bool has_new_time = alter->spec->series->first_start != current->spec->series->first_start;
    size_t moved = 0;
    PB_EACH (Slot, slot, alter, slots) {
        const Slot *old = record_slot(current, slot->number);
        moved += old && old->start != slot->start;
    }
    PB_EACH (Slot, slot, alter, slots) {
        const Slot *old = record_slot(current, slot->number);
        int64_t shift = old ? llabs(slot->start - old->start) : 0;
        if (!old || (shift && moved > 1 && !(has_new_time && shift <= DAY + HOUR)))
            ARENA_PUSH(core->arena, starts.items, starts.count, slot->start);
    }
    if (starts.count)
        qsort(starts.items, starts.count, sizeof *starts.items, compare_starts);
    return starts;
}

struct starts validate_starts_on_rule(struct core *core, const Request *request,
                                      const Record *current)
{
    struct starts starts = {0};
    if (current)
        return request->alter->spec->series->rule[0] ? altered_starts(core, request->alter, current)
                                                     : starts;
    for (size_t i = 0; request->create->spec->series->rule[0] && i < request->create->n_slots; i++)
        ARENA_PUSH(core->arena, starts.items, starts.count, request->create->slots[i]->start);
    return starts;
}

Reply *validate_against_rule(struct core *core, struct starts starts, const Expansion *expansion)
{
    size_t at = 0;
    for (size_t i = 0; i < starts.count; i++) {
        while (at < expansion->n_starts && expansion->starts[at] < starts.items[i])
            at++;
        if (at == expansion->n_starts || expansion->starts[at] != starts.items[i])
            return reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input",
                                 "the rule %s has no occurrence at %s; change the rule, or move "
                                 "one occurrence at a time",
                                 expansion->series->rule, moment_iso(core->arena, starts.items[i]));
    }
    return NULL;
}

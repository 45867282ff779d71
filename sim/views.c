#include "sim/views.h"

#include "base/invariant.h"
#include "sim/ledger.h"
#include "sim/story.h"

/* A repair or the end of a window may come between the answer and the look at the disks, and a new
 * node of a large cluster waits for a routine poll. */
#define ATTEMPTS 4
#define ATTEMPT_PAUSE_MS 11000
#define AHEAD_SECONDS 3000

static Request *list_during(struct world *world, int64_t start, int64_t end)
{
    Request *request = request_read(world, REQUEST__BODY_LIST, "");
    request->list->with_past = true;
    request->list->during->start = start;
    request->list->during->end = end;
    return request;
}

static Request *occupancy_during(struct world *world, int64_t start, int64_t end)
{
    Request *request = request_read(world, REQUEST__BODY_NODES, "");
    request->occupancy->period->start = start;
    request->occupancy->period->end = end;
    return request;
}

/* Goes on from the last answer that had marks, as a client does that follows the site. */
static Request *list_changes(struct world *world)
{
    Request *request = request_read(world, REQUEST__BODY_LIST, "");
    request->list->with_past = true;
    for (size_t i = 0; i < world->call_count; i++) {
        const Reply *reply = world->calls[i]->reply;
        if (reply && reply->n_marks && reply->caller->is_operator) {
            request->list->since = reply->marks;
            request->list->n_since = reply->n_marks;
        }
    }
    return request;
}

Request *views_draw_request(struct world *world, const Record *record)
{
    if (world_chance(world, 400))
        return list_changes(world);
    int64_t start = record->n_slots ? record->slots[0]->start : 0,
            end = world_between(world, MAX(start - 100, 0), start + 1000);
    return (world_chance(world, 500) ? list_during : occupancy_during)(world, start, end);
}

static bool lists(struct world *world, const Reply *reply, const Record *newest)
{
    for (size_t i = 0; i < reply->n_records; i++) {
        const Record *record = PB_UNPACK(world->scratch, record, reply->records[i]);
        if (text_equal(record->id, newest->id) && ledger_compare(record->stamp, newest->stamp) >= 0)
            return true;
    }
    return false;
}

/* Asks for the last second of one reservation, which is the farthest from where it is filed. */
static const char *list_problem(struct world *world, struct host *host)
{
    const Record *last = NULL;
    for (const struct tracked_id *id = world->checker->ids; id; id = id->hh.next)
        if (id->newest && id->newest->phase == PHASE__LIVE && id->newest->n_slots &&
            !id->jury_was_lost && (!last || world_chance(world, 500)))
            last = id->newest;
    if (!last)
        return NULL;
    int64_t end = last->slots[last->n_slots - 1]->end;
    const Reply *reply = finish(world, host_call(host, list_during(world, end - 1, end)));
    return lists(world, reply, last) || reply->failure->status
               ? NULL
               : arena_printf(world->arena, "the list for its last second lacks %s", last->id);
}

static const char *changes_problem(struct world *world, struct host *host)
{
    if (!finish(world, host_call(host, list_changes(world)))->n_marks)
        return NULL;
    for (const struct tracked_id *id = world->checker->ids; id; id = id->hh.next) {
        bool is_missing = id->newest && id->newest->phase == PHASE__LIVE && !id->jury_was_lost;
        for (size_t i = 0; i < world->call_count && is_missing; i++) {
            const Reply *reply = world->calls[i]->reply;
            is_missing = !reply || !reply->n_marks || !lists(world, reply, id->newest);
        }
        if (is_missing)
            return arena_printf(world->arena,
                                "a client that follows the site never sees the newest %s",
                                id->newest->id);
    }
    return NULL;
}

/* The peers' clocks differ a little, so what is about to end may count or not. */
static const char *tally_problem(struct world *world, struct host *host)
{
    Request *request = request_read(world, REQUEST__BODY_LIST, "");
    request->list->only_counts = true;
    const Reply *reply = finish(world, host_call(host, request));
    uint64_t counted = 0, least = 0, most = 0;
    PB_EACH (Tally, tally, reply, tallies)
        counted += tally->confirmed + tally->running + tally->degraded;
    for (const struct tracked_id *id = world->checker->ids; id; id = id->hh.next) {
        const Record *record = id->newest;
        bool is_live = record && record->phase == PHASE__LIVE;
        most += is_live || id->jury_was_lost;
        least += is_live && !id->jury_was_lost && record->n_slots &&
                 record->slots[record->n_slots - 1]->end > host_now(host) + 60;
    }
    return reply->failure->status || (least <= counted && counted <= most)
               ? NULL
               : arena_printf(world->arena, "the owners count %u reservations, of %u to %u",
                              (unsigned)counted, (unsigned)least, (unsigned)most);
}

static uint32_t claimed_at(struct world *world, const struct host *host, int64_t moment)
{
    nodemask nodes = 0;
    for (const struct tracked_id *id = world->checker->ids; id; id = id->hh.next)
        for (size_t i = 0; i < id->replica_count; i++) {
            const struct kept_claims *claims = &id->replicas[i]->claims;
            for (size_t k = 0; id->replicas[i]->host == host && k < claims->count; k++)
                if (claims->items[k].start <= moment && moment < claims->items[k].end)
                    nodes |= claims->items[k].nodes;
        }
    return (uint32_t)__builtin_popcountll(nodes & host_all_nodes(host));
}

static bool is_true_at(struct world *world, const struct host *host, const OccupancyStep *step,
                       int64_t moment)
{
    uint32_t claimed = claimed_at(world, host, moment), taken = step->reserved + step->maintenance;
    /* Maintenance may also be foreign, and so have no claim. */
    return step->reserved <= claimed && claimed <= taken &&
           taken + step->foreign + step->jobs + step->down + step->restricted + step->free ==
               host->node_count;
}

static const char *occupancy_problem(struct world *world, struct host *asked)
{
    int64_t start = host_now(asked) + 60;
    const Reply *reply =
        finish(world, host_call(asked, occupancy_during(world, start, start + AHEAD_SECONDS)));
    PB_EACH (PartitionNodes, partition, reply, partitions) {
        const struct host *host = world_host(world, partition->partition);
        const Occupancy *occupancy = partition->occupancy;
        for (size_t i = 0; i < occupancy->n_steps; i++) {
            const OccupancyStep *step = occupancy->steps[i];
            int64_t end =
                i + 1 < occupancy->n_steps ? occupancy->steps[i + 1]->start : occupancy->until;
            if (!is_true_at(world, host, step, step->start) ||
                !is_true_at(world, host, step, end - 1))
                return arena_printf(world->arena, "the occupancy of %s differs from its claims",
                                    host->name);
        }
    }
    return NULL;
}

void views_check(struct world *world, struct host *host)
{
    const char *problem = NULL;
    for (int attempt = 0; attempt < ATTEMPTS && !world->violation[0] && host->core; attempt++) {
        problem = list_problem(world, host);
        problem = problem ? problem : changes_problem(world, host);
        problem = problem ? problem : tally_problem(world, host);
        problem = problem ? problem : occupancy_problem(world, host);
        if (!problem)
            return;
        world_run_for(world, ATTEMPT_PAUSE_MS);
    }
    if (problem && host->core)
        world_violate(world, "%s", problem);
}

#include "sim/updates.h"

#include "base/hash.h"
#include "base/invariant.h"
#include "sim/host.h"
#include "sim/ledger.h"
#include "sim/scheduler.h"

#define ACTION "reboot"
#define ACTION_TIMEOUT_MS 5000

/* Clients give years. A run must outlast it, since an issuer whose jury is lost remembers the id
 * until then. */
#define OPEN_SECONDS 600

/* No turn is planned to take longer, once its node is idle. */
#define TURN_SECONDS_MAX 15

void updates_add_action(struct arena *arena, Policy *policy)
{
    NodeAction *action = PB_NEW(arena, node_action);
    action->name = ACTION;
    action->timeout_ms = ACTION_TIMEOUT_MS;
    PB_ADD(arena, policy, actions, action);
}

void updates_draw(struct world *world, Create *create)
{
    Spec *spec = create->spec;
    if (spec->kind != KIND__MAINTENANCE || spec->series->rule[0] || world_chance(world, 400))
        return;
    Slot *slot = create->slots[0];
    if (spec->need->whole && world_chance(world, 200))
        spec->need->filter->queue = "gpu";
    if (world_chance(world, 400)) {
        create->earliest = world_chance(world, 700);
        spec->until_released = !spec->rolling && world_chance(world, 300);
        slot->end = spec->until_released ? slot->start + OPEN_SECONDS : slot->end;
        return;
    }
    spec->when_idle = true;
    spec->allow_absent = false;
    spec->rolling = (uint32_t)world_between(world, 1, 4);
    spec->action = world_chance(world, 850) ? ACTION : "";
    spec->least_out = world_chance(world, 200) ? 2 : 0;
    slot->start = MIN(slot->start, world_time_ms(world) / 1000 + 1);
    slot->end = slot->start + OPEN_SECONDS;
}

void updates_draw_change(struct world *world, Alter *alter, const Record *record)
{
    const struct host *host =
        &world->hosts[world_between(world, 0, (int64_t)world->host_count - 1)];
    if (!record->spec->when_idle)
        return;
    alter->resumes = world_chance(world, 500);
    if (!host->node_count || world_chance(world, 500))
        return;
    Share *share = PB_NEW(world->arena, share);
    share->hosts =
        host_nodes(world->arena, host, (nodemask)world_between(world, 1, 7) & host_all_nodes(host));
    PB_ADD(world->arena, alter, release, share);
}

static int node_of(const struct host *host, const char *name)
{
    return __builtin_ctzll(host_mask(host, name));
}

static void on_acted(struct world *world, struct host *host, const void *data, size_t size)
{
    const Probe *probe = PB_UNPACK(world->scratch, probe, ((Bytes){size, (uint8_t *)data}));
    struct updated_node *node = &host->scheduler->updated[node_of(host, probe->node)];
    node->is_acting = node->is_checked = false;
    node->has_failed = world_chance(world, world->fault_rates.action_failure);
    node->has_acted = true;
    host_step(host, (struct event){EVENT_PROBED, .probe = probe,
                                   .text = node->has_failed ? "it failed" : NULL});
}

/* Like the daemon's shell, it waits for the action of an earlier life. */
void updates_run_action(struct host *host, const Probe *probe)
{
    struct world *world = host->world;
    int index = node_of(host, probe->node);
    struct updated_node *node = &host->scheduler->updated[index];
    TRACE(world, host, "runs the action for %s", probe->node);
    if (node->is_acting && node->acting_life == host->life)
        world_violate(world, "update: %s runs its action twice at once", probe->node);
    /* A clock that is set back brings back jobs that had ended. */
    bool is_steady =
        !host->scheduler->history.clock_was_off && !host->scheduler->history.clock_went_back;
    if (is_steady && scheduler_runs_job(host->scheduler, index))
        world_violate(world, "update: %s runs its action under a job", probe->node);
    if (host->has_scheduler && !host->scheduler->drains[index] && !world->checker->disk_was_lost &&
        !host->scheduler->has_resumed_by_hand)
        world_violate(world, "update: %s runs its action, but is open to jobs", probe->node);
    node->is_acting = true;
    node->acting_life = host->life;
    node->acts_until = MAX(node->acts_until, world->now_ms) + world_between(world, 5, 1500);
    Bytes bytes = pb_pack(world->scratch, probe);
    world_schedule_for_core(host, node->acts_until - world->now_ms, on_acted, bytes.data,
                            bytes.len);
}

static void check_number_out(struct world *world, const Record *record, uint64_t update)
{
    uint32_t out = 0;
    for (const struct host *host = world->hosts; host < world->hosts + world->host_count; host++)
        for (uint32_t i = 0; !host->retired && i < host->node_count; i++)
            out += host->scheduler->updated[i].update == update &&
                   host->scheduler->update_drains[i] && !host->scheduler->updated[i].is_late;
    if (out > record->spec->rolling && !world->checker->disk_was_lost)
        world_violate(world, "update: %s has %u nodes out, and may have %u", record->id, out,
                      record->spec->rolling);
}

static bool was_released(struct world *world, const char *node)
{
    for (const struct tracked_id *tracked = world->checker->ids; tracked;
         tracked = tracked->hh.next)
        for (size_t i = 0; i < tracked->version_count; i++)
            PB_EACH (Turn, turn, tracked->versions[i]->record->update, turns)
                if (turn->is_released && text_equal(turn->node, node) &&
                    (turn->stage == TURN__STAGE__DRAINING || turn->stage == TURN__STAGE__FAILED))
                    return true;
    return false;
}

static void check_return(struct host *host, int index)
{
    struct world *world = host->world;
    const struct updated_node *node = &host->scheduler->updated[index];
    const char *name = host_nodes(world->scratch, host, UINT64_C(1) << index);
    if (world->checker->disk_was_lost || was_released(world, name) || node->is_late)
        return;
    if (node->acts_until > world->now_ms)
        world_violate(world, "update: %s is handed back while its action runs", name);
    else if (node->has_acted && (node->has_failed || (host->has_checks && !node->is_checked)))
        world_violate(world, "update: %s is handed back, but has not passed", name);
}

void updates_on_node_op(struct host *host, int index, NodeOp__Action action, const char *id,
                        uint64_t life)
{
    struct scheduler *scheduler = host->scheduler;
    struct updated_node *node = &scheduler->updated[index];
    NodeGroup__UpdateDrain *drain = &scheduler->update_drains[index];
    node->is_late |= life != host->life;
    if (action != NODE_OP__ACTION__DRAIN_FOR_UPDATE && action != NODE_OP__ACTION__DRAIN_AS_FAILED) {
        if (*drain && action == NODE_OP__ACTION__RESUME)
            check_return(host, index);
        *drain = NODE_GROUP__UPDATE_DRAIN__NO_UPDATE;
        return;
    }
    const Record *record = ledger_track(host->world->checker, id)->newest;
    if (!*drain)
        *node = (struct updated_node){.acting_life = node->acting_life,
                                      .acts_until = node->acts_until,
                                      .is_acting = node->is_acting,
                                      .is_late = life != host->life};
    /* A later update with no action judges the node by its checks alone. */
    if (record && !record->spec->action[0] && action == NODE_OP__ACTION__DRAIN_FOR_UPDATE)
        node->has_failed = false;
    node->update = hash_text(0, record ? record->id : "");
    *drain = action == NODE_OP__ACTION__DRAIN_AS_FAILED ? NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED
                                                        : NODE_GROUP__UPDATE_DRAIN__UPDATING;
    scheduler->drains[index] = NODE_GROUP__DRAIN__OTHER;
    scheduler->ever_drained |= UINT64_C(1) << index;
    host->ever_impaired |= UINT64_C(1) << index;
    if (record)
        check_number_out(host->world, record, node->update);
}

/* Its nodes in the part; 0 if one is there twice. */
static nodemask nodes_of(struct world *world, const Record *record, const UpdatePart *part)
{
    const struct host *host = world_host(world, part->partition);
    nodemask all = 0;
    struct words lists = {0};
    words_add(world->scratch, &lists, part->waiting);
    words_add(world->scratch, &lists, part->done);
    words_add(world->scratch, &lists, part->skipped);
    PB_EACH (Turn, turn, record->update, turns)
        words_add(world->scratch, &lists, turn->node);
    for (size_t i = 0; i < lists.count; i++) {
        if (all & host_mask(host, lists.items[i]))
            return 0;
        all |= host_mask(host, lists.items[i]);
    }
    return all;
}

const char *updates_record_problem(struct world *world, const Record *before, const Record *record)
{
    if (record->update->n_turns > record->spec->rolling)
        return "has more turns than it may";
    for (size_t i = 0; i < record->update->n_parts; i++) {
        nodemask nodes = nodes_of(world, record, record->update->parts[i]);
        if (!nodes || (before && nodes != nodes_of(world, before, before->update->parts[i])))
            return "has lost a node, or has one twice";
    }
    return NULL;
}

static nodemask reserved_soon(struct world *world, const struct host *host)
{
    int64_t until = host_now(host) + TURN_SECONDS_MAX;
    nodemask nodes = 0;
    for (const struct tracked_id *other = world->checker->ids; other; other = other->hh.next)
        for (size_t k = 0; k < other->replica_count; k++)
            for (size_t i = 0;
                 other->replicas[k]->host == host && i < other->replicas[k]->claims.count; i++) {
                const struct kept_claim *claim = &other->replicas[k]->claims.items[i];
                nodes |= claim->start < until ? claim->nodes : 0;
            }
    for (size_t i = 0; i < host->scheduler->natives.count; i++)
        nodes |= host->scheduler->natives.items[i].start < until
                     ? host->scheduler->natives.items[i].nodes
                     : 0;
    return nodes;
}

static nodemask failed_in_others(struct world *world, const struct host *host)
{
    nodemask nodes = 0;
    for (const struct tracked_id *other = world->checker->ids; other; other = other->hh.next)
        for (size_t i = 0; other->newest && i < other->newest->update->n_turns; i++)
            nodes |= other->newest->phase == PHASE__LIVE
                         ? host_mask(host, other->newest->update->turns[i]->node)
                         : 0;
    return nodes;
}

const char *updates_progress_problem(struct world *world, const Record *newest)
{
    int64_t now = world_time_ms(world) / 1000;
    if (!newest->spec->when_idle || newest->slots[0]->start > now ||
        newest->slots[0]->end < now + TURN_SECONDS_MAX)
        return NULL;
    bool is_held_up = newest->update->is_stopped;
    PB_EACH (UpdatePart, part, newest->update, parts) {
        const struct host *host = world_host(world, part->partition);
        nodemask waiting = host->retired ? 0 : host_mask(host, part->waiting),
                 reserved = reserved_soon(world, host);
        if (waiting & ~reserved & ~host->pool_nodes & ~failed_in_others(world, host) &&
            !newest->update->is_stopped)
            return arena_printf(world->scratch, "update: %s leaves free nodes of %s waiting",
                                newest->id, host->name);
        is_held_up |= (waiting & reserved) != 0;
    }
    PB_EACH (Turn, turn, newest->update, turns)
        if (turn->stage != TURN__STAGE__FAILED || turn->is_released)
            return arena_printf(world->scratch, "update: %s still has %s out", newest->id,
                                turn->node);
    return is_held_up ? NULL
                      : arena_printf(world->scratch, "update: %s has not finished", newest->id);
}

const char *updates_drain_problem(const struct host *host)
{
    for (uint32_t node = 0; !host->retired && node < host->node_count; node++)
        if (host->scheduler->update_drains[node] == NODE_GROUP__UPDATE_DRAIN__UPDATING)
            return "update: a node is still drained";
    return NULL;
}

void updates_resume_failed_nodes(struct world *world)
{
    for (struct host *host = world->hosts; host < world->hosts + world->host_count; host++) {
        for (uint32_t node = 0; node < host->node_count; node++) {
            if (host->scheduler->update_drains[node] != NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED)
                continue;
            host->scheduler->update_drains[node] = NODE_GROUP__UPDATE_DRAIN__NO_UPDATE;
            host->scheduler->drains[node] = NODE_GROUP__DRAIN__NONE;
            host->scheduler->has_resumed_by_hand = true;
        }
    }
}

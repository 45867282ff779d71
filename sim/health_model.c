#include "sim/health_model.h"

#include "base/hash.h"
#include "base/invariant.h"
#include "sim/host.h"
#include "sim/ledger.h"
#include "sim/scheduler.h"

#define HEALTH_KEY "6health/"

void health_model_add_check(struct arena *arena, Policy *policy)
{
    HealthCheck *check = PB_NEW(arena, health_check);
    check->name = "pulse";
    check->interval_ms = 1500;
    check->max_percent = HEALTH_MODEL_MAX_PERCENT;
    check->has_check = check->has_prepare = check->has_cleanup = true;
    PB_ADD(arena, policy, checks, check);
}

static void on_probed(struct world *world, struct host *host, const void *data, size_t size)
{
    const Probe *probe = PB_UNPACK(world->scratch, probe, ((Bytes){size, (uint8_t *)data}));
    nodemask mask = host_mask(host, probe->node);
    uint64_t *prepared = &host->prepared_for[__builtin_ctzll(mask)],
             tag = hash_text(0, probe->reservation) | 1;
    bool sick = host->sick & mask;
    /* A cloud node's instance may be another one by now. */
    if (probe->action == PROBE__ACTION__PREPARE && *prepared && *prepared != tag &&
        !(mask & host->pool_nodes) && !world->checker->disk_was_lost)
        world_violate(world, "health: %s is prepared for %s before it was cleaned", probe->node,
                      probe->reservation);
    if (probe->action && host->observes)
        world_violate(world, "%s only observes, but runs a script on %s", host->name, probe->node);
    host->scheduler->updated[__builtin_ctzll(mask)].is_checked |= !probe->action && !sick;
    if (probe->action == PROBE__ACTION__PREPARE)
        *prepared = tag;
    if (probe->action == PROBE__ACTION__CLEANUP && !sick)
        *prepared = 0;
    host_step(host,
              (struct event){EVENT_PROBED, .probe = probe, .text = sick ? "it is sick" : NULL});
}

void health_model_probe(struct host *host, Bytes probe)
{
    const Probe *asked = PB_UNPACK(host->world->scratch, probe, probe);
    if (asked->action == PROBE__ACTION__UPDATE) {
        updates_run_action(host, asked);
        return;
    }
    world_schedule_for_core(host, world_between(host->world, 1, 60), on_probed, probe.data,
                            probe.len);
}

void health_model_check_share(struct host *host)
{
    uint32_t marked = 0;
    for (const struct disk_item *item = host->has_checks ? host->disk : NULL; item;
         item = item->hh.next)
        if (text_starts(item->key, HEALTH_KEY))
            marked += ((StoredHealth *)PB_UNPACK(host->world->scratch, stored_health, item->value))
                          ->drains != 0;
    if (marked > MAX(host->node_count * HEALTH_MODEL_MAX_PERCENT / 100, 1))
        world_violate(host->world, "health: one check has drained %u of %s's %u nodes", marked,
                      host->name, host->node_count);
}

const char *health_model_problem(const struct host *host, bool all_clean)
{
    for (uint32_t node = 0; host->has_checks && !host->retired && node < host->node_count; node++) {
        if (host->scheduler->drains[node] == NODE_GROUP__DRAIN__HEALTH)
            return "health: a node that is well is still drained";
        if (all_clean && host->prepared_for[node] && !(host->pool_nodes >> node & 1) &&
            !host->world->checker->disk_was_lost)
            return "health: a node was never cleaned up";
    }
    return NULL;
}

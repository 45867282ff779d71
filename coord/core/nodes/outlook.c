/* What a shard can expect of its cloud nodes. */
#include "nodes/capacity_demand.h"
#include "nodes/cloud.h"
#include "nodes/lead_time.h"
#include "nodes/pool_failures.h"
#include "nodes/state.h"
#include "partition/partition.h"

/* Returns those of the nodes that are not up. *queued is how many of the pool's then wait. */
static nodeset *find_missing(struct core *core, const struct pool_state *pool, const nodeset *nodes,
                             uint32_t *queued)
{
    nodeset *missing = nodeset_new(core->arena);
    const uint32_t *numbers = nodeset_members(core->arena, nodes);
    *queued = pool->waiting;
    for (uint32_t i = nodeset_count(nodes); i--;) {
        const struct cloud_node *node =
            pool_state_find_node(pool, machine_name(partition_machine(core), numbers[i]));
        if (!instance_is_up(core, node))
            roaring_bitmap_add(missing, node->number);
        *queued += !node->stage && !node->wanted;
    }
    return missing;
}

/* The nodes of a shortage are reported with it. The text names no node, so that it stays the same
 * while they come up one by one. */
static void note_if_late(struct core *core, const struct pool_state *pool,
                         const struct occupant *claim, const nodeset *nodes, Shard *shard,
                         struct words *causes)
{
    uint32_t queued = 0;
    int64_t now = core->clock->now;
    nodeset *missing =
        claim->start <= now + lead_time_of_pool(pool) && !core->config->policy->observes
            ? find_missing(core, pool, nodes, &queued)
            : NULL;
    if (!missing || nodeset_is_empty(missing))
        return;
    int64_t ready_at = now + lead_time_expected(pool, queued);
    shard->ready_at = ready_at > claim->start ? MAX(shard->ready_at, ready_at) : shard->ready_at;
    if (pool->shortage.nodes)
        nodeset_remove_all(missing, pool->shortage.nodes);
    const char *cause = pool_failures_cause(pool);
    if (claim->start <= now && !nodeset_is_empty(missing))
        words_add(core->arena, causes,
                  arena_printf(core->arena, "nodes of pool %s are not up yet%s%s%s", pool->name,
                               cause[0] ? " (" : "", cause, cause[0] ? ")" : ""));
}

/* Of a pool that was removed. A node that is up, or in another pool now, does not need it. */
static bool lacks_pool(struct core *core, const struct pool_state *pool,
                       const struct occupant *claim)
{
    for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        const NodeGroup *group = roaring_bitmap_contains(claim->nodes, node->number)
                                     ? machine_group_of(partition_machine(core), node->number)
                                     : NULL;
        if (group && group->power && group->power != NODE_GROUP__POWER__ON &&
            !pool_state_find_in_table(core, node->name))
            return true;
    }
    return false;
}

struct words cloud_describe_shard(struct core *core, const struct occupant *claim, Shard *shard)
{
    struct words causes = {0};
    for (const struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL;
         pool; pool = pool->next) {
        if (!pool->config && lacks_pool(core, pool, claim))
            words_add(core->arena, &causes,
                      arena_printf(core->arena,
                                   "pool %s is no longer configured, so nothing starts its nodes",
                                   pool->name));
        if (!pool->config || !pool->table || !roaring_bitmap_intersect(pool->table, claim->nodes))
            continue;
        const nodeset *nodes = nodeset_and(core->arena, pool->table, claim->nodes);
        char *why = "";
        Shard__Assurance assurance = capacity_assurance(core, pool, claim, &why);
        if (!shard->assurance || assurance < shard->assurance) {
            shard->assurance = assurance;
            shard->unassured = why;
        }
        if (pool->config->reserves_capacity) {
            shard->capacity_price += machine_total(partition_machine(core), nodes).price;
            shard->capacity_ahead = MAX(shard->capacity_ahead,
                                        MAX(pool->config->capacity_ahead, lead_time_of_pool(pool)));
        }
        note_if_late(core, pool, claim, nodes, shard, &causes);
    }
    return causes;
}

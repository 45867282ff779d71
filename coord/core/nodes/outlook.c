/* What a shard can expect of its cloud nodes. */
#include "nodes/capacity.h"
#include "nodes/cloud.h"
#include "nodes/lead_time.h"
#include "nodes/pool_failures.h"
#include "nodes/state.h"
#include "partition/partition.h"

/* Returns those of the nodes that are not up. Adds the pool's other nodes that wait to *queued. */
static nodeset *find_missing(struct core *core, const struct pool_state *pool, const nodeset *nodes,
                             uint32_t *queued)
{
    nodeset *missing = nodeset_new(core->arena);
    for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        bool is_own = roaring_bitmap_contains(nodes, node->number);
        if (is_own && !instance_is_up(core, node))
            roaring_bitmap_add(missing, node->number);
        *queued += !node->stage && (is_own || node->wanted);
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

struct words cloud_describe_shard(struct core *core, const struct occupant *claim, Shard *shard)
{
    struct words causes = {0};
    for (const struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL;
         pool; pool = pool->next) {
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

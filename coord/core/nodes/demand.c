#include "nodes/demand.h"

#include "nodes/lead_time.h"
#include "partition/partition.h"

static void number_nodes(struct core *core, struct pool_state *pool)
{
    nodeset *table = pool->table ? NULL : nodeset_new(core->arena);
    for (struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        if (node->number == UINT32_MAX)
            node->number = partition_node_number(core, node->name);
        node->reservation = NULL;
        node->claim = NULL;
        if (table && node->in_table)
            roaring_bitmap_add(table, node->number);
    }
    if (!table)
        return;
    /* What its claims can expect depends on the new configuration. */
    pool->table = nodeset_keep(table);
    partition_review_claims(core, table, core->clock->now, TIME_FOREVER);
}

/* Launches share the cloud's rate, so a claim also waits for those that start before it. Returns
 * the last start whose nodes must be launched now. */
static int64_t due_until(struct core *core, const struct pool_state *pool, struct occupants claims)
{
    nodeset *coming = nodeset_new(core->arena);
    int64_t now = core->clock->now, until = now;
    for (size_t i = 0; i < claims.count; i++) {
        if (claims.items[i]->start <= now)
            continue;
        nodeset_add_all(coming, claims.items[i]->nodes);
        if (claims.items[i]->start - lead_time_for(pool, (uint32_t)roaring_bitmap_and_cardinality(
                                                             coming, pool->table)) <=
            now)
            until = claims.items[i]->start;
    }
    return until;
}

void demand_find(struct core *core, struct pool_state *pool)
{
    number_nodes(core, pool);
    struct occupants near = calendar_during(core->arena, partition_calendar(core), core->clock->now,
                                            core->clock->now + lead_time_of_pool(pool) + 1),
                     claims = {near.items, 0};
    for (size_t i = 0; i < near.count; i++)
        if (near.items[i]->use == USE_COMMITTED && !near.items[i]->maintenance &&
            roaring_bitmap_intersect(near.items[i]->nodes, pool->table))
            claims.items[claims.count++] = near.items[i];
    int64_t until = due_until(core, pool, claims);
    for (size_t i = claims.count; i--;) {
        const struct occupant *claim = claims.items[i];
        const nodeset *own = nodeset_and(core->arena, claim->nodes, pool->table);
        const uint32_t *numbers = nodeset_members(core->arena, own);
        for (uint32_t k = nodeset_count(own); k--;) {
            struct cloud_node *node =
                pool_state_find_node(pool, machine_name(partition_machine(core), numbers[k]));
            /* An instance that was started for the claim stays, though the lead may have shrunk. */
            if (claim->start > until && !lead_time_is_for(node, claim))
                continue;
            node->reservation = claim->holder;
            node->claim = claim;
        }
    }
}

/* How long before a reservation its cloud nodes are started. That time is charged to it. */
#pragma once

#include "nodes/pool_state.h"

/* For so many nodes at once: the pool's `lead`, or more if its boots take longer, and the time that
 * the cloud needs to accept the launches. */
int64_t lead_time_for(const struct pool_state *pool, uint32_t nodes);

static inline int64_t lead_time_of_pool(const struct pool_state *pool)
{
    return lead_time_for(pool, pool->size);
}

/* How long they will probably take to be up. */
int64_t lead_time_expected(const struct pool_state *pool, uint32_t nodes);

/* Whether the node's instance is up ahead of that claim. */
bool lead_time_is_for(const struct cloud_node *node, const struct occupant *claim);

/* `claim` is the first that wants the node, or NULL. Call it at each review of the node. */
void lead_time_review(struct core *core, struct cloud_node *node, const struct occupant *claim);

/* Charges what has passed of it. */
void lead_time_charge(struct core *core, struct cloud_node *node);

/* Of a launch that has succeeded. */
void lead_time_note_call(struct pool_state *pool, int64_t took_ms);

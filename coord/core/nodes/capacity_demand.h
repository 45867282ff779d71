/* How many places a pool's bookings need in its capacity reservation, and whether each has them. */
#pragma once

#include "nodes/pool_state.h"

/* Brings `wanted` up to date, and has the claims whose assurance may have changed say it anew. */
void capacity_demand_review(struct core *core, struct pool_state *pool);

/* How many more of the claim's nodes may go inside, so that earlier bookings keep their places. */
uint32_t capacity_left_for(struct core *core, const struct pool_state *pool,
                           const struct occupant *claim);

/* "" if there is none. */
const char *capacity_error(const struct capacity *capacity);

/* For a claim on those of the pool's nodes. With REFUSED, it sets *why in the step's arena. */
Shard__Assurance capacity_assurance(struct core *core, const struct pool_state *pool,
                                    const struct occupant *claim, char **why);

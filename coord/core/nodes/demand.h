/* Which of a pool's nodes its reservations want now. */
#pragma once

#include "nodes/pool_state.h"

/* Sets each node's `reservation` and `claim`, and the pool's `table`. Call it only after the first
 * poll of the scheduler. */
void demand_find(struct core *core, struct pool_state *pool);

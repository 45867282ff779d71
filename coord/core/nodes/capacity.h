/* A pool's capacity reservation in the cloud. resv keeps at most one for a pool, with a place for
 * each node that is booked, so that bookings of the same nodes share it as they share instances. */
#pragma once

#include "nodes/pool_state.h"

/* Makes, resizes or releases it. Call it at each review of the pool, before any launch. */
void capacity_review(struct core *core, struct pool_state *pool);

/* Says in a listing or a check which capacity reservations it is to describe. */
void capacity_add_to_call(const struct pool_state *pool, CloudCall *request);

void capacity_on_listed(struct core *core, struct pool_state *pool, const CloudAnswer *answer);
void capacity_on_answer(struct core *core, struct pool_state *pool, const CloudAnswer *answer);

/* Whether reserved nodes should wait for it, which is only for a moment. */
bool capacity_is_awaited(const struct core *core, const struct pool_state *pool);

/* How many more instances can be started in it. */
uint32_t capacity_room(const struct core *core, const struct pool_state *pool);

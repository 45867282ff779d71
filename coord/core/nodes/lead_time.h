/* The time for which a cloud node is up ahead of a reservation, which is charged to it. */
#pragma once

#include "nodes/pool_state.h"

/* `claim` is the first that wants the node, or NULL. Call it at each review of the node. */
void lead_time_review(struct core *core, struct cloud_node *node, const struct occupant *claim);

/* Charges what has passed of it. */
void lead_time_charge(struct core *core, struct cloud_node *node);

/* Gives every partition labels, a taint and a quota, draws requests that use them, and checks the
 * results. */
#pragma once

#include "sim/world.h"

void selection_add_policy(const struct host *host, struct arena *arena, Policy *policy);

/* Sometimes adds a selector, a preference, a toleration or the account with the quota. */
void selection_draw(struct world *world, Spec *spec);

/* After a write: no account has more than its quota at any moment. */
void selection_check_quota(struct host *host);

/* NULL if the shard's nodes are ones that its request allows. */
const char *selection_problem(const struct host *host, const Record *record, const Slot *slot,
                              nodemask nodes);

/* Decides which partitions give busy nodes to an urgent booking by count. */
#pragma once

#include "placement/plans.h"
#include "plan/placement.h"

/* Where too few nodes are free, adds the least harmful victims to the free nodes of the bids, which
 * are one for each bidder. Returns whether it added any. */
bool allocate_victims(const struct booking *booking, const struct slot_plan *plan, struct bid *bids,
                      uint32_t least);

/* Divides a slot's licences among its partitions. */
#pragma once

#include "placement/plans.h"
#include "plan/placement.h"

/* With `counts_undecided`, licences that undecided claims hold count as free. */
struct license_allocator {
    const struct booking *booking;
    struct slot_plan *plan;
    bool counts_undecided;
};

/* Before nodes are placed by count: gives a node to each partition whose licences are needed.
 * There is one bid for each bidder. Returns false if the nodes are free but the licences are not.
 */
bool allocate_licenses_choose(struct license_allocator allocator, struct bid *bids, uint32_t least,
                              uint32_t most);

/* Gives each of the plan's parts its licences, and takes out parts that then have nothing. Returns
 * false if there are too few. */
bool allocate_licenses_divide(struct license_allocator allocator);

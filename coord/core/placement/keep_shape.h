/* Repairs a slot that was booked by node count, so that the jobs that it was booked for still fit.
 *
 * First each shard tries similar nodes in its own queue. Then a whole shard without jobs moves to
 * another queue or partition. A split is the last resort, and is undone before the start if
 * possible. Moves and splits wait until `repair_ahead` before the start, unless the cause is
 * permanent. */
#pragma once

#include "placement/plans.h"

/* One bidder's part. */
struct placing {
    uint32_t count;
    enum strictness strictness;
    bool changes_queue; /* so it must be held anew even if the count is the same */
};

enum shape_outcome {
    SHAPE_KEPT_IN_PLACE,
    SHAPE_KEPT_ELSEWHERE,
    SHAPE_SPLITS, /* a shard must be split; ignore the placings */
    SHAPE_WAITS,  /* nothing can be done yet; ignore the placings */
};

/* `placings` has one for each bidder. Sets plan->rejoins if they undo a split. */
enum shape_outcome keep_shape(const struct booking *booking, struct slot_plan *plan,
                              struct placing *placings);

/* Whether every queued job that fits its shard would still fit the plan's part. */
bool keep_shape_suits_jobs(const struct booking *booking, const struct slot_plan *plan);

/* Saves the slot's present shards as `whole_shape`, so that a split can be undone later. */
void keep_shape_remember(struct arena *arena, Slot *slot);

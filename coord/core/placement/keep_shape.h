/* Where a repair puts a slot by count, so that the jobs that it was booked for can still run.
 *
 * First each shard gets like nodes in its own queue. Then a whole shard goes to another queue or
 * partition, if it has no jobs. A split is the last resort, and is undone before the start if it
 * can be. All but the first wait until `repair_ahead` before the start, unless the cause lasts. */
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
    SHAPE_SPLITS, /* the placings are void */
    SHAPE_WAITS,  /* likewise */
};

/* `placings` has one for each bidder. Sets plan->rejoins if they undo a split. */
enum shape_outcome keep_shape(const struct booking *booking, struct plan *plan,
                              struct placing *placings);

/* Whether every queued job that fits its shard would still fit the plan's part. */
bool keep_shape_suits_jobs(const struct booking *booking, const struct plan *plan);

/* Notes the slot's present shards as its whole shape. */
void keep_shape_remember(struct arena *arena, Slot *slot);

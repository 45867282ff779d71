/* Plans a change that a scheduler with fixed cores can make only by deleting a native and creating
 * it again: that of a share's cores, or of a native without nodes.
 *
 * Queued jobs wait meanwhile in a parking native far ahead. Each step follows from the natives that
 * exist, so a restart in between loses nothing. */
#pragma once

#include "partition/op_planner.h"

/* Whether a share could meet another on the same cores if it went on from `old_end` to `end`. Slurm
 * does not check that. */
bool op_replace_may_collide(struct core *core, const char *id, const nodeset *nodes,
                            int64_t old_end, int64_t end);

/* Whether the native is of the kind that cannot be changed or renamed in the ordinary way. */
bool op_replace_applies(const struct op_planner *planner, const struct desired_native *desired,
                        const Native *have);

bool op_replace_is_needed(struct op_planner *planner, const struct desired_native *desired,
                          const Native *have);

/* `undoes` is the change by hand that is the cause, or "". */
void op_replace_plan(struct op_planner *planner, const struct desired_native *desired,
                     const Native *have, char *undoes);

/* If the native is the parking native of a desired one, pairs them and returns true. */
bool op_replace_match_parking(struct op_planner *planner, const Native *native);

/* Once `have` is as desired, gives it the parked jobs, and those of a share under a former name. */
void op_replace_finish(struct op_planner *planner, const struct desired_native *desired,
                       const Native *have);

/* Plans the operations that rename a native.
 *
 * No scheduler can rename a reservation. So a placeholder with the new name is created years ahead,
 * takes over the jobs, and gets the real window once the old native is removed. In between, a
 * closed "cover" native keeps other jobs off the nodes. It is maintenance, so it may overlap
 * both. */
#pragma once

#include "partition/op_planner.h"

/* Returns whether the native is the cover for a rename that is not finished, and not stuck. */
bool op_rename_match_cover(struct op_planner *planner, const Native *native);

/* Adds the next operations of the rename. `desired->former` must be set. */
void op_rename_plan(struct op_planner *planner, const struct desired_native *desired);

/* A minute so far ahead that nothing else is likely to be booked in it. */
int64_t op_rename_far_start(const struct op_planner *planner, const char *tag);

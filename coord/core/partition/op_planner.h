/* The state and helpers that op_plan.c, op_series.c and op_rename.c share while they build a
 * plan. */
#pragma once

#include "partition/natives.h"
#include "partition/op_plan.h"

/* How far ahead a placeholder starts: see op_rename.h. */
#define PLACEHOLDER_AHEAD (DAY * 365 * 8)

struct op_planner {
    struct core *core;
    struct arena *arena;
    struct entry *entry;
    const Record *record;
    enum job_view job_view;
    struct desired_set desired_set;
    struct op_plan plan;
};

/* The result is valid until the next operation is added. */
struct planned_op *op_planner_add(struct op_planner *planner, NativeOp__Action action,
                                  const Native *have, const Native *want);

bool op_planner_is_placeholder(const struct op_planner *planner,
                               const struct desired_native *desired, const Native *native);

/* Returns the native that has the jobs, which during a rename is the old one, or NULL. */
const Native *op_planner_current(const struct op_planner *planner,
                                 const struct desired_native *desired);

bool op_planner_has_nodes(const struct op_planner *planner, const struct desired_native *desired,
                          const Native *have);

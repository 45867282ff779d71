#include "partition/op_planner.h"

#include "base/quantity.h"
#include "partition/natives.h"
#include "partition/state.h"
#include "runtime/peers.h"

struct planned_op *op_planner_add(struct op_planner *planner, NativeOp__Action action,
                                  const Native *have, const Native *want)
{
    NativeOp *op = PB_NEW(planner->arena, native_op);
    op->action = action;
    op->want = want ? (Native *)want : op->want;
    op->have = have ? (Native *)have : op->have;
    op->job_policy = planner->record ? planner->record->job_policy : JOB_POLICY__REFUSE;
    ARENA_PUSH(planner->arena, planner->plan.items, planner->plan.count,
               (struct planned_op){.op = op});
    return &planner->plan.items[planner->plan.count - 1];
}

bool op_planner_is_placeholder(const struct op_planner *planner,
                               const struct desired_native *desired, const Native *native)
{
    return native->start > planner->core->clock->host + PLACEHOLDER_AHEAD / 2 &&
           native->end - native->start == MINUTE && native->start != desired->native->start;
}

const Native *op_planner_current(const struct op_planner *planner,
                                 const struct desired_native *desired)
{
    return desired->former &&
                   (!desired->have || op_planner_is_placeholder(planner, desired, desired->have))
               ? desired->former
               : desired->have;
}

bool op_planner_has_nodes(const struct op_planner *planner, const struct desired_native *desired,
                          const Native *have)
{
    struct core *core = planner->core;
    return text_equal(desired->native->nodes, have->nodes) ||
           roaring_bitmap_equals(desired->nodes,
                                 machine_parse(core->arena, core->partition->machine, have->nodes));
}

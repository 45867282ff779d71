#include "nodes/node_controller.h"

#include <stdlib.h>

#include "nodes/cloud.h"
#include "nodes/health.h"
#include "nodes/node_ops.h"
#include "nodes/state.h"
#include "nodes/updates.h"

static void review(struct core *core, struct timer *timer)
{
    bool were_settled = node_ops_are_settled(core);
    if (node_ops_are_needed(core))
        timer_set(core, timer, 1000 - core->clock->wall_ms % 1000, review);
    if (were_settled)
        node_ops_clear(core);
    health_review(core);
    cloud_review(core);
    updates_review(core);
    if (were_settled && node_ops_are_settled(core))
        node_ops_run(core);
}

void node_controller_create(struct core *core)
{
    core->nodes = must_alloc(sizeof *core->nodes);
    core->nodes->review = review;
    core->nodes->ops.arena = arena_create();
    node_controller_configure(core);
}

void node_controller_destroy(struct core *core)
{
    cloud_destroy(core);
    health_destroy(core);
    updates_destroy(core);
    timer_cancel(core, &core->nodes->timer);
    arena_destroy(core->nodes->ops.arena);
    free(core->nodes);
}

void node_controller_configure(struct core *core)
{
    cloud_configure(core);
    health_configure(core);
}

void node_controller_on_op_done(struct core *core, const struct event *event)
{
    const NodeOp *op = core->nodes->ops.items[core->nodes->ops.next];
    if (event->outcome == OUTCOME_DONE)
        cloud_on_op_done(core, op);
    else if (event->outcome != OUTCOME_UNKNOWN)
        updates_on_op_refused(core, op, event->text);
    node_ops_on_done(core, event);
}

void node_controller_on_change(struct core *core)
{
    cloud_on_change(core);
    node_ops_review_soon(core);
}

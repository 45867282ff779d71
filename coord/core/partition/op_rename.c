#include "partition/op_rename.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/quantity.h"
#include "partition/native_state.h"
#include "partition/natives.h"
#include "partition/state.h"
#include "runtime/peers.h"

#define PLACEHOLDER_MINUTES 500000

static char *cover_tag(const struct op_planner *planner, const struct desired_native *desired)
{
    return arena_printf(planner->arena, "%s.h%010" PRIx64, planner->entry->id,
                        hash_text(0, desired->native->tag) >> 24);
}

/* The scheduler keeps refusing the last step, perhaps because the nodes are now someone else's. */
static bool is_stuck(const struct op_planner *planner, const struct desired_native *desired)
{
    const struct native_state *state = planner->entry->partition->native_state;
    return !desired->former && state &&
           op_failures_concern(planner->core, &state->failures, desired->native->tag);
}

bool op_rename_match_cover(struct op_planner *planner, const Native *native)
{
    for (struct desired_native *desired = planner->desired_set.by_tag;
         desired && native->maintenance; desired = desired->hh.next) {
        if (desired->have && op_planner_is_placeholder(planner, desired, desired->have) &&
            text_equal(native->tag, cover_tag(planner, desired)) && !is_stuck(planner, desired)) {
            desired->cover = native;
            return true;
        }
    }
    return false;
}

static Native *cover_native(struct op_planner *planner, const struct desired_native *desired)
{
    Native *cover = PB_NEW(planner->arena, native);
    cover->tag = cover->name = cover_tag(planner, desired);
    cover->nodes = desired->native->nodes;
    cover->start = desired->native->start;
    cover->end = desired->native->end;
    cover->maintenance = cover->over_jobs = true;
    return cover;
}

int64_t op_rename_far_start(const struct op_planner *planner, const char *tag)
{
    uint64_t place = hash_text((uint64_t)planner->core->clock->host, tag) % PLACEHOLDER_MINUTES;
    return planner->core->clock->host + PLACEHOLDER_AHEAD + (int64_t)place * MINUTE;
}

static Native *placeholder_native(struct op_planner *planner, const struct desired_native *desired)
{
    Native *placeholder = arena_memdup(planner->arena, desired->native, sizeof *placeholder);
    placeholder->start =
        desired->have ? desired->have->start : op_rename_far_start(planner, placeholder->tag);
    placeholder->end = placeholder->start + MINUTE;
    return placeholder;
}

void op_rename_plan(struct op_planner *planner, const struct desired_native *desired)
{
    const Native *have = desired->have;
    if (!have) {
        op_planner_add(planner, NATIVE_OP__ACTION__CREATE, NULL,
                       placeholder_native(planner, desired));
        return;
    }
    if (op_planner_is_placeholder(planner, desired, have) &&
        !(op_planner_has_nodes(planner, desired, have) &&
          pb_equal(planner->core->arena, have->access, desired->native->access)))
        op_planner_add(planner, NATIVE_OP__ACTION__UPDATE, have,
                       placeholder_native(planner, desired))
            ->is_needed_by_next = true;
    struct planned_op *planned =
        op_planner_add(planner, NATIVE_OP__ACTION__PASS_JOBS, desired->former, have);
    planned->op->with_running = planned->is_needed_by_next = true;
    if (!desired->cover)
        op_planner_add(planner, NATIVE_OP__ACTION__CREATE, NULL, cover_native(planner, desired))
            ->is_needed_by_next = true;
    planned = op_planner_add(planner, NATIVE_OP__ACTION__REMOVE, desired->former, NULL);
    planned->op->spares_jobs = planned->is_needed_by_next = true;
    op_planner_add(planner, NATIVE_OP__ACTION__UPDATE, have, desired->native);
}

#include "partition/op_series.h"

#include "partition/inventory.h"
#include "partition/native_state.h"
#include "partition/natives.h"
#include "partition/state.h"
#include "runtime/peers.h"

/* A series' queued jobs move to the next occurrence this long before the end, since schedulers hold
 * or delete jobs that are still queued when a reservation ends. */
#define HAND_OVER_SECONDS_MIN 2
#define HAND_OVER_SECONDS_MAX 20

bool op_series_applies(const struct op_planner *planner)
{
    return planner->record && planner->record->phase == PHASE__LIVE &&
           planner->record->spec->series->rule[0];
}

static int64_t hand_over_time(const Native *native)
{
    int64_t margin =
        MIN(MAX((native->end - native->start) / 5, HAND_OVER_SECONDS_MIN), HAND_OVER_SECONDS_MAX);
    return MAX(native->end - margin, native->start);
}

const Native *op_series_successor(const struct op_planner *planner, const char *tag, int64_t after)
{
    const Native *first = NULL;
    for (const struct desired_native *desired = planner->desired_set.by_tag; desired;
         desired = desired->hh.next) {
        const Native *native = desired->is_held ? NULL : op_planner_current(planner, desired);
        if (native && !text_equal(native->tag, tag) && desired->native->start >= after &&
            hand_over_time(desired->native) > planner->core->clock->host &&
            (!first || native->start < first->start))
            first = native;
    }
    return op_series_applies(planner) ? first : NULL;
}

static void note_due(struct op_planner *planner, int64_t at)
{
    if (at > planner->core->clock->host)
        planner->plan.due_at = MIN(planner->plan.due_at, at);
}

void op_series_hand_over(struct op_planner *planner, const Native *native)
{
    struct core *core = planner->core;
    uint32_t slot = record_slot_of_tag(native->tag, planner->entry->id);
    if (!slot)
        return;
    note_due(planner, hand_over_time(native));
    note_due(planner, native->end - HAND_OVER_SECONDS_MIN);
    note_due(planner, native->end + 1);
    if (core->clock->host < hand_over_time(native))
        return;
    planner->plan.is_partial = true;
    struct slot_jobs jobs = inventory_slot_jobs(core, planner->entry->id, slot);
    const Native *next = op_series_successor(planner, native->tag, native->start);
    if (next && jobs.waiting && planner->job_view != JOB_VIEW_NONE)
        op_planner_add(planner, NATIVE_OP__ACTION__PASS_JOBS, native, next)->is_optional = true;
    if (next && native->end <= core->clock->host && planner->job_view != JOB_VIEW_NONE &&
        jobs.count == jobs.waiting &&
        text_equal(native->name, text_or_empty(planner->entry->partition->native_name))) {
        struct planned_op *planned =
            op_planner_add(planner, NATIVE_OP__ACTION__REMOVE, native, NULL);
        planned->op->spares_jobs = planned->is_optional = true;
    }
}

static bool is_being_put_back(const struct op_planner *planner,
                              const struct desired_native *desired)
{
    const struct native_state *state = planner->entry->partition->native_state;
    return !desired->is_held && !op_planner_current(planner, desired) &&
           hand_over_time(desired->native) > planner->core->clock->host &&
           !(state && op_failures_are_persistent(&state->failures));
}

void op_series_rescue(struct op_planner *planner, const Inventory *have)
{
    struct words stranded = inventory_stranded_in(planner->core, planner->entry->id);
    for (size_t i = 0; i < stranded.count && planner->job_view == JOB_VIEW_ALL; i++) {
        /* If its occurrence was deleted by hand and has been put back, a job waits for that one
         * again. */
        const struct desired_native *own =
            natives_find_desired(&planner->desired_set, stranded.items[i]);
        if (own && is_being_put_back(planner, own)) {
            planner->plan.is_partial = true;
            continue;
        }
        const Native *next = op_series_successor(planner, "", own ? own->native->start : 0);
        Native *lost = PB_NEW(planner->arena, native);
        lost->tag = lost->name = arena_strdup(planner->arena, stranded.items[i]);
        PB_EACH (Native, native, have, natives)
            lost->name = text_equal(native->tag, lost->tag) ? native->name : lost->name;
        /* No earlier occurrence can have left a job to the first. A job that waits for its name
         * may be from another reservation that had that name. */
        bool is_surely_its_own = own && (planner->core->config->capabilities.chooses_names ||
                                         text_equal(lost->name, lost->tag));
        if (!next || (record_slot_of_tag(next->tag, planner->entry->id) < 2 && !is_surely_its_own))
            continue;
        struct planned_op *planned =
            op_planner_add(planner, NATIVE_OP__ACTION__PASS_JOBS, lost, next);
        planned->is_optional = planned->rescues = true;
    }
}

#include "partition/op_evict.h"

#include "partition/inventory.h"
#include "partition/native_state.h"

#define JOBS_AT_ONCE_MAX 200

struct occupants op_evict_jobs(struct core *core, const struct claim *claim)
{
    const struct calendar *calendar = core->partition->calendar;
    nodeset *nodes = nodeset_copy(core->arena, claim->occupant.nodes);
    struct occupants present =
        calendar_obstacles(core->arena, calendar, core->clock->now, core->clock->now + 1);
    for (size_t i = 0; i < present.count; i++)
        if (present.items[i]->maintenance && present.items[i]->use != USE_HELD)
            nodeset_remove_all(nodes, present.items[i]->nodes);
    struct occupants all = calendar_obstacles(core->arena, calendar, 0, 1), jobs = {all.items, 0};
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->job && !text_equal(all.items[i]->holder, claim->entry->id) &&
            roaring_bitmap_intersect(all.items[i]->nodes, nodes))
            jobs.items[jobs.count++] = all.items[i];
    return jobs;
}

void op_evict_plan(struct op_planner *planner, const struct desired_native *desired,
                   const Native *have)
{
    struct core *core = planner->core;
    const struct claim *claim = desired->claim;
    if (!claim || desired->is_held || !claim->occupant.is_urgent || !planner->record ||
        planner->record->spec->eviction == EVICTION__LET_RUN)
        return;
    if (core->clock->host < MAX(have->start, claim->occupant.start)) {
        planner->plan.due_at = MIN(planner->plan.due_at, MAX(have->start, claim->occupant.start));
        return;
    }
    /* A job may have started between the last poll and the native's creation. */
    planner->plan.is_partial = true;
    struct occupants jobs = op_evict_jobs(core, claim);
    if (!jobs.count || planner->job_view != JOB_VIEW_ALL)
        return;
    struct planned_op *planned = op_planner_add(planner, NATIVE_OP__ACTION__EVICT_JOBS, NULL, have);
    planned->is_optional = planned->rescues = true;
    planned->op->eviction = planner->record->spec->eviction;
    for (size_t i = 0; i < MIN(jobs.count, JOBS_AT_ONCE_MAX); i++) {
        const Job *job = inventory_find_job(core, jobs.items[i]->job->id);
        if (job)
            PB_ADD(planner->arena, planned->op, jobs, pb_copy(planner->arena, job));
    }
}

bool op_evict_has_failed(const struct claim *claim)
{
    const struct native_state *state = claim->entry->partition->native_state;
    return claim->occupant.is_urgent && state && state->rescue_failures > 1;
}

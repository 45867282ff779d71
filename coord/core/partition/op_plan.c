#include "partition/op_plan.h"

#include "partition/drift.h"
#include "partition/inventory.h"
#include "partition/job_limits.h"
#include "partition/names.h"
#include "partition/natives.h"
#include "partition/op_evict.h"
#include "partition/op_planner.h"
#include "partition/op_rename.h"
#include "partition/op_replace.h"
#include "partition/op_series.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/native.h"

static struct planned_op *add_op_for(struct op_planner *planner, NativeOp__Action action,
                                     const struct desired_native *desired, const Native *have,
                                     const Native *want)
{
    struct planned_op *planned = op_planner_add(planner, action, have, want);
    planned->for_hold = desired->is_held;
    planned->stamp = desired->claim ? desired->claim->stamp : planned->stamp;
    return planned;
}

/* Returns what `have` should be updated to. It keeps its name. */
static Native *want_of(struct op_planner *planner, const struct desired_native *desired,
                       const Native *have)
{
    Native *want = arena_memdup(planner->arena, desired->native, sizeof *want);
    want->name = have->name;
    if (desired->is_held) /* A hold must not lock users out of an open native. */
        want->access = have->access;
    if (planner->entry->partition->adoption && !have->queue[0])
        want->queue = "";
    if (names_is_extended(planner->core, have))
        want->end = have->end;
    return want;
}

/* Describes how `have` differs from the desired native. Returns "" if it does not. */
static char *difference(struct op_planner *planner, const struct desired_native *desired,
                        const Native *have)
{
    return drift_describe(planner->core, planner->arena, have, want_of(planner, desired, have),
                          op_planner_has_nodes(planner, desired, have));
}

/* A native whose cloud nodes are all being replaced is kept, with its queue and its jobs. */
static bool awaits_its_nodes(const struct op_planner *planner, const Native *native)
{
    for (const struct claim *claim = planner->entry->partition->claims;
         claim && planner->desired_set.is_partial; claim = claim->next)
        if (claim_is_committed(claim) &&
            text_equal(native->tag, record_native_tag(planner->core->arena, planner->entry->id,
                                                      claim->occupant.slot)))
            return true;
    return false;
}

/* A start that has passed cannot be moved, and a native that has ended cannot be extended. A
 * floating one has no jobs to keep, so a new name simply replaces it. */
static bool can_become(const Native *have, const Native *want, int64_t now)
{
    if (native_floats(have) || native_floats(want))
        return have->recurrence == want->recurrence && text_equal(have->name, want->name);
    return have->end > now && want->maintenance == have->maintenance &&
           (want->start <= now + NATIVE_MARGIN_SECONDS || have->start > now ||
            have->start == want->start);
}

/* Pairs an existing native with a desired one. Returns false if none can use it. */
static bool match(struct op_planner *planner, const Native *native)
{
    struct desired_native *desired = natives_find_desired(&planner->desired_set, native->tag);
    if (!desired || !can_become(native, desired->native, planner->core->clock->host))
        return false;
    if (planner->core->config->capabilities.chooses_names ||
        text_equal(native->name, desired->native->name))
        desired->have = native;
    else if (!desired->former || op_planner_is_placeholder(planner, desired, desired->former))
        desired->former = native;
    return true;
}

/* Says, for the history, which change by hand forces a native to be replaced. Returns NULL if resv
 * itself is the cause. */
static char *replacement_cause(struct op_planner *planner, const struct desired_native *desired,
                               const Native *native)
{
    char *cause =
        desired->claim && desired->claim->applied ? difference(planner, desired, native) : "";
    size_t jobs = inventory_slot_jobs(planner->core, planner->entry->id,
                                      record_slot_of_tag(native->tag, planner->entry->id))
                      .count;
    if (!cause[0] || op_planner_is_placeholder(planner, desired, native) || desired->have ||
        desired->former)
        return NULL;
    return jobs ? arena_printf(planner->arena, "%s, and lost its %zu job%s", cause, jobs,
                               text_plural(jobs))
                : cause;
}

static void plan_removal(struct op_planner *planner, const Native *native)
{
    struct core *core = planner->core;
    struct desired_native *desired = natives_find_desired(&planner->desired_set, native->tag);
    bool ends_by_itself = native_has_ended(native, core->clock->host + NATIVE_MARGIN_SECONDS);
    if (!desired && (ends_by_itself || op_rename_match_cover(planner, native) ||
                     op_replace_match_parking(planner, native) ||
                     awaits_its_nodes(planner, native) || names_is_extended(core, native) ||
                     natives_awaits_claim(core, planner->entry, native->tag)))
        return;
    /* Its successor is made first, so that no long job starts in between. */
    if (desired && !desired->have && native_floats(native) && native_floats(desired->native)) {
        desired->is_replaced = planner->plan.is_partial = true;
        return;
    }
    const Native *next = record_slot_of_tag(native->tag, planner->entry->id)
                             ? op_series_successor(planner, native->tag, native->start)
                             : NULL;
    if (next && planner->record->job_policy == JOB_POLICY__REFUSE)
        op_planner_add(planner, NATIVE_OP__ACTION__PASS_JOBS, native, next)->is_optional = true;
    struct planned_op *planned = op_planner_add(planner, NATIVE_OP__ACTION__REMOVE, native, NULL);
    planned->undoes = desired ? replacement_cause(planner, desired, native) : NULL;
    if (planned->undoes) {
        planned->op->job_policy = JOB_POLICY__REFUSE;
        desired->is_replaced = true;
    }
}

static void plan_limits(struct op_planner *planner, const struct desired_native *desired,
                        const Native *have)
{
    struct core *core = planner->core;
    size_t count;
    Job **jobs = inventory_jobs_of(core, planner->entry->id, &count);
    int64_t limit = 0, limit_for = -1;
    for (size_t i = 0; i < count && !have->access->flex; i++) {
        if (!text_equal(jobs[i]->native, have->tag) ||
            !job_limits_is_default(core, desired->claim, jobs[i]))
            continue;
        if (limit_for != jobs[i]->time_limit)
            limit = job_limits_fit(core, desired->claim, jobs[i], op_series_applies(planner));
        limit_for = jobs[i]->time_limit;
        if (!limit)
            continue;
        struct planned_op *planned =
            op_planner_add(planner, NATIVE_OP__ACTION__LIMIT_JOB, NULL, have);
        planned->op->job = arena_strdup(planner->arena, jobs[i]->id);
        planned->op->time_limit = limit;
        planned->is_optional = planned->rescues = true;
    }
}

static void plan_correction(struct op_planner *planner, const struct desired_native *desired,
                            const Native *have, char *differs)
{
    struct planned_op *planned =
        add_op_for(planner, have ? NATIVE_OP__ACTION__UPDATE : NATIVE_OP__ACTION__CREATE, desired,
                   have, have ? want_of(planner, desired, have) : desired->native);
    if (!desired->claim || !desired->claim->applied)
        return;
    /* The record's job policy applied only to its last change, which is done. */
    planned->op->job_policy = JOB_POLICY__REFUSE;
    if (have && have->spelled_out) {
        Native meant = *have;
        meant.access = desired->native->access;
        differs = difference(planner, desired, &meant);
    }
    planned->undoes = differs[0] && !desired->is_replaced ? differs : NULL;
}

static void plan_native(struct op_planner *planner, const struct desired_native *desired)
{
    const Native *have = op_planner_current(planner, desired);
    char *differs = have ? difference(planner, desired, have) : "was missing";
    bool renames =
        desired->former && !desired->is_held && !names_is_extended(planner->core, desired->former);
    if (desired->claim && !desired->is_held)
        desired->claim->applied = (desired->claim->applied || !differs[0]) &&
                                  !planner->desired_set.is_partial && !renames;
    if (have && op_replace_is_needed(planner, desired, have)) {
        op_replace_plan(planner, desired, have,
                        desired->claim && desired->claim->applied ? differs : "");
        return;
    }
    if (renames && !op_replace_applies(planner, desired, desired->former) &&
        !(differs[0] && have == desired->former)) {
        op_rename_plan(planner, desired);
        return;
    }
    if (differs[0])
        plan_correction(planner, desired, have, differs);
    else if (!names_is_extended(planner->core, have))
        names_note_end(planner->core, want_of(planner, desired, have));
    if (!differs[0] && desired->claim && !desired->is_held && !have->maintenance &&
        have->start <= planner->core->clock->host && planner->job_view == JOB_VIEW_ALL)
        plan_limits(planner, desired, have);
    if (!differs[0]) {
        op_replace_finish(planner, desired, have);
        op_evict_plan(planner, desired, have);
    }
    if (desired->claim && desired->claim->job && !desired->is_held)
        add_op_for(planner, NATIVE_OP__ACTION__ATTACH_JOB, desired, NULL,
                   have ? have : desired->native)
            ->op->job = arena_strdup(planner->arena, desired->claim->job);
}

struct op_plan op_plan_make(struct core *core, struct arena *arena, struct entry *entry,
                            const Inventory *have, enum job_view job_view)
{
    struct op_planner planner = {core,
                                 arena,
                                 entry,
                                 register_chosen(core, entry),
                                 job_view,
                                 natives_desired(core, arena, entry, have),
                                 .plan = {.due_at = NEVER}};
    planner.plan.is_partial = planner.desired_set.is_partial;
    bool *is_used = ARENA_ARRAY(core->arena, bool, have->n_natives);
    for (size_t i = 0; i < have->n_natives; i++)
        is_used[i] = match(&planner, have->natives[i]);
    for (size_t i = 0; i < have->n_natives; i++) {
        size_t before = planner.plan.count;
        if (!is_used[i])
            plan_removal(&planner, have->natives[i]);
        if (planner.plan.count == before)
            op_series_hand_over(&planner, have->natives[i]);
    }
    op_series_rescue(&planner, have);
    for (const struct desired_native *desired = planner.desired_set.by_tag; desired;
         desired = desired->hh.next)
        plan_native(&planner, desired);
    HASH_CLEAR(hh, planner.desired_set.by_tag);
    return planner.plan;
}

#include "partition/op_plan.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/quantity.h"
#include "partition/drift.h"
#include "partition/inventory.h"
#include "partition/job_limits.h"
#include "partition/names.h"
#include "partition/natives.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/native.h"

/* A series' queued jobs move to the next occurrence this long before the end, since schedulers hold
 * or delete jobs that are still queued when a reservation ends. */
#define HAND_OVER_SECONDS_MIN 2
#define HAND_OVER_SECONDS_MAX 20

/* No scheduler can rename a reservation. So a placeholder with the new name is created years ahead,
 * takes over the jobs, and gets the real window once the old native is removed. In between, a
 * closed "cover" native keeps other jobs off the nodes. It is maintenance, so it may overlap
 * both. */
#define PLACEHOLDER_AHEAD (DAY * 365 * 8)
#define PLACEHOLDER_MINUTES 500000

struct planner {
    struct core *core;
    struct arena *arena;
    struct entry *entry;
    const Record *record;
    enum job_view job_view;
    struct desired_set desired_set;
    struct op_plan plan;
};

/* The result is valid until the next operation is added. */
static struct planned_op *add_op(struct planner *planner, NativeOp__Action action,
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

static struct planned_op *add_op_for(struct planner *planner, NativeOp__Action action,
                                     const struct desired_native *desired, const Native *have,
                                     const Native *want)
{
    struct planned_op *planned = add_op(planner, action, have, want);
    planned->for_hold = desired->is_held;
    planned->stamp = desired->claim ? desired->claim->stamp : planned->stamp;
    return planned;
}

static bool is_placeholder(const struct planner *planner, const struct desired_native *desired,
                           const Native *native)
{
    return native->start > planner->core->clock->now + PLACEHOLDER_AHEAD / 2 &&
           native->end - native->start == MINUTE && native->start != desired->native->start;
}

/* Returns the native that has the jobs, which during a rename is the old one, or NULL. */
static const Native *current_native(const struct planner *planner,
                                    const struct desired_native *desired)
{
    return desired->former && (!desired->have || is_placeholder(planner, desired, desired->have))
               ? desired->former
               : desired->have;
}

static bool has_nodes_of(const struct planner *planner, const struct desired_native *desired,
                         const Native *have)
{
    struct core *core = planner->core;
    return text_equal(desired->native->nodes, have->nodes) ||
           roaring_bitmap_equals(desired->nodes,
                                 machine_parse(core->arena, core->partition->machine, have->nodes));
}

/* Returns what `have` should be updated to. It keeps its name. */
static Native *want_of(struct planner *planner, const struct desired_native *desired,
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
static char *difference(struct planner *planner, const struct desired_native *desired,
                        const Native *have)
{
    return drift_describe(planner->core, planner->arena, have, want_of(planner, desired, have),
                          has_nodes_of(planner, desired, have));
}

static bool is_series(const struct planner *planner)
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

/* Returns the native of the first occurrence after that time that is not about to end, or NULL. */
static const Native *successor(const struct planner *planner, const char *tag, int64_t after)
{
    const Native *first = NULL;
    for (const struct desired_native *desired = planner->desired_set.by_tag; desired;
         desired = desired->hh.next) {
        const Native *native = desired->is_held ? NULL : current_native(planner, desired);
        if (native && !text_equal(native->tag, tag) && desired->native->start >= after &&
            hand_over_time(desired->native) > planner->core->clock->now &&
            (!first || native->start < first->start))
            first = native;
    }
    return is_series(planner) ? first : NULL;
}

static void note_due(struct planner *planner, int64_t at)
{
    if (at > planner->core->clock->now)
        planner->plan.due_at = MIN(planner->plan.due_at, at);
}

/* An occurrence hands its queued jobs to the next one shortly before its end, and the series' name
 * after its end. */
static void plan_hand_over(struct planner *planner, const Native *native)
{
    struct core *core = planner->core;
    uint32_t slot = record_slot_of_tag(native->tag, planner->entry->id);
    if (!slot)
        return;
    note_due(planner, hand_over_time(native));
    note_due(planner, native->end - HAND_OVER_SECONDS_MIN);
    note_due(planner, native->end + 1);
    if (core->clock->now < hand_over_time(native))
        return;
    planner->plan.is_partial = true;
    struct slot_jobs jobs = inventory_slot_jobs(core, planner->entry->id, slot);
    const Native *next = successor(planner, native->tag, native->start);
    if (next && jobs.waiting && planner->job_view != JOB_VIEW_NONE)
        add_op(planner, NATIVE_OP__ACTION__PASS_JOBS, native, next)->is_optional = true;
    if (next && native->end <= core->clock->now && planner->job_view != JOB_VIEW_NONE &&
        jobs.count == jobs.waiting &&
        text_equal(native->name, text_or_empty(planner->entry->partition->native_name))) {
        struct planned_op *planned = add_op(planner, NATIVE_OP__ACTION__REMOVE, native, NULL);
        planned->op->spares_jobs = planned->is_optional = true;
    }
}

/* Moves on the jobs that were still queued when an occurrence ended, for example while resvd was
 * down. */
static void plan_rescue(struct planner *planner, const Inventory *have)
{
    struct words stranded = inventory_stranded_in(planner->core, planner->entry->id);
    const Native *next = stranded.count ? successor(planner, "", 0) : NULL;
    if (!next || planner->job_view != JOB_VIEW_ALL ||
        record_slot_of_tag(next->tag, planner->entry->id) < 2)
        return;
    for (size_t i = 0; i < stranded.count; i++) {
        Native *lost = PB_NEW(planner->arena, native);
        lost->tag = lost->name = arena_strdup(planner->arena, stranded.items[i]);
        PB_EACH (Native, native, have, natives)
            lost->name = text_equal(native->tag, lost->tag) ? native->name : lost->name;
        struct planned_op *planned = add_op(planner, NATIVE_OP__ACTION__PASS_JOBS, lost, next);
        planned->is_optional = planned->rescues = true;
    }
}

/* A native whose cloud nodes are all being replaced is kept, with its queue and its jobs. */
static bool awaits_its_nodes(const struct planner *planner, const Native *native)
{
    for (const struct claim *claim = planner->entry->partition->claims;
         claim && planner->desired_set.is_partial; claim = claim->next)
        if (claim_is_committed(claim) &&
            text_equal(native->tag, record_native_tag(planner->core->arena, planner->entry->id,
                                                      claim->occupant.slot)))
            return true;
    return false;
}

/* Pairs an existing native with a desired one. Returns false if none can use it. */
static bool match(struct planner *planner, const Native *native)
{
    struct desired_native *desired = natives_find_desired(&planner->desired_set, native->tag);
    int64_t now = planner->core->clock->now;
    /* A start that has passed cannot be moved, and a native that has ended cannot be extended. */
    if (!desired || native->end <= now || desired->native->maintenance != native->maintenance ||
        (desired->native->start > now + NATIVE_MARGIN_SECONDS && native->start <= now &&
         native->start != desired->native->start))
        return false;
    if (planner->core->config->capabilities.chooses_names ||
        text_equal(native->name, desired->native->name))
        desired->have = native;
    else if (!desired->former || is_placeholder(planner, desired, desired->former))
        desired->former = native;
    return true;
}

static char *cover_tag(const struct planner *planner, const struct desired_native *desired)
{
    return arena_printf(planner->arena, "%s.h%010" PRIx64, planner->entry->id,
                        hash_text(0, desired->native->tag) >> 24);
}

/* Returns whether the native is the cover for a rename that is not finished. */
static bool match_cover(struct planner *planner, const Native *native)
{
    for (struct desired_native *desired = planner->desired_set.by_tag;
         desired && native->maintenance; desired = desired->hh.next) {
        if (desired->have && is_placeholder(planner, desired, desired->have) &&
            text_equal(native->tag, cover_tag(planner, desired))) {
            desired->cover = native;
            return true;
        }
    }
    return false;
}

/* Says, for the history, which change by hand forces a native to be replaced. Returns NULL if resv
 * itself is the cause. */
static char *replacement_cause(struct planner *planner, const struct desired_native *desired,
                               const Native *native)
{
    char *cause =
        desired->claim && desired->claim->applied ? difference(planner, desired, native) : "";
    size_t jobs = inventory_slot_jobs(planner->core, planner->entry->id,
                                      record_slot_of_tag(native->tag, planner->entry->id))
                      .count;
    if (!cause[0] || is_placeholder(planner, desired, native) || desired->have || desired->former)
        return NULL;
    return jobs ? arena_printf(planner->arena, "%s, and lost its %zu job%s", cause, jobs,
                               text_plural(jobs))
                : cause;
}

static void plan_removal(struct planner *planner, const Native *native)
{
    struct core *core = planner->core;
    struct desired_native *desired = natives_find_desired(&planner->desired_set, native->tag);
    bool ends_by_itself = native->end <= core->clock->now + NATIVE_MARGIN_SECONDS;
    if (!desired && (ends_by_itself || match_cover(planner, native) ||
                     awaits_its_nodes(planner, native) || names_is_extended(core, native) ||
                     natives_awaits_claim(core, planner->entry, native->tag)))
        return;
    const Native *next = record_slot_of_tag(native->tag, planner->entry->id)
                             ? successor(planner, native->tag, native->start)
                             : NULL;
    if (next && planner->record->job_policy == JOB_POLICY__REFUSE)
        add_op(planner, NATIVE_OP__ACTION__PASS_JOBS, native, next)->is_optional = true;
    struct planned_op *planned = add_op(planner, NATIVE_OP__ACTION__REMOVE, native, NULL);
    planned->undoes = desired ? replacement_cause(planner, desired, native) : NULL;
    if (planned->undoes) {
        planned->op->job_policy = JOB_POLICY__REFUSE;
        desired->is_replaced = true;
    }
}

static Native *cover_native(struct planner *planner, const struct desired_native *desired)
{
    Native *cover = PB_NEW(planner->arena, native);
    cover->tag = cover->name = cover_tag(planner, desired);
    cover->nodes = desired->native->nodes;
    cover->start = desired->native->start;
    cover->end = desired->native->end;
    cover->maintenance = cover->over_jobs = true;
    return cover;
}

static Native *placeholder_native(struct planner *planner, const struct desired_native *desired)
{
    Native *placeholder = arena_memdup(planner->arena, desired->native, sizeof *placeholder);
    uint64_t place =
        hash_text((uint64_t)planner->core->clock->now, placeholder->tag) % PLACEHOLDER_MINUTES;
    placeholder->start =
        desired->have ? desired->have->start
                      : planner->core->clock->now + PLACEHOLDER_AHEAD + (int64_t)place * MINUTE;
    placeholder->end = placeholder->start + MINUTE;
    return placeholder;
}

static void plan_rename(struct planner *planner, const struct desired_native *desired)
{
    const Native *have = desired->have;
    if (!have) {
        add_op(planner, NATIVE_OP__ACTION__CREATE, NULL, placeholder_native(planner, desired));
        return;
    }
    if (is_placeholder(planner, desired, have) &&
        !(has_nodes_of(planner, desired, have) &&
          pb_equal(planner->core->arena, have->access, desired->native->access)))
        add_op(planner, NATIVE_OP__ACTION__UPDATE, have, placeholder_native(planner, desired))
            ->is_needed_by_next = true;
    struct planned_op *planned =
        add_op(planner, NATIVE_OP__ACTION__PASS_JOBS, desired->former, have);
    planned->op->with_running = planned->is_needed_by_next = true;
    if (!desired->cover)
        add_op(planner, NATIVE_OP__ACTION__CREATE, NULL, cover_native(planner, desired))
            ->is_needed_by_next = true;
    planned = add_op(planner, NATIVE_OP__ACTION__REMOVE, desired->former, NULL);
    planned->op->spares_jobs = planned->is_needed_by_next = true;
    add_op(planner, NATIVE_OP__ACTION__UPDATE, have, desired->native);
}

static void plan_limits(struct planner *planner, const struct desired_native *desired,
                        const Native *have)
{
    struct core *core = planner->core;
    size_t count;
    Job **jobs = inventory_jobs_of(core, planner->entry->id, &count);
    int64_t limit = 0, limit_for = -1;
    for (size_t i = 0; i < count; i++) {
        if (!text_equal(jobs[i]->native, have->tag) ||
            !job_limits_is_default(core, desired->claim, jobs[i]))
            continue;
        if (limit_for != jobs[i]->time_limit)
            limit = job_limits_fit(core, desired->claim, jobs[i], is_series(planner));
        limit_for = jobs[i]->time_limit;
        if (!limit)
            continue;
        struct planned_op *planned = add_op(planner, NATIVE_OP__ACTION__LIMIT_JOB, NULL, have);
        planned->op->job = arena_strdup(planner->arena, jobs[i]->id);
        planned->op->time_limit = limit;
        planned->is_optional = planned->rescues = true;
    }
}

static void plan_correction(struct planner *planner, const struct desired_native *desired,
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

static void plan_native(struct planner *planner, const struct desired_native *desired)
{
    const Native *have = current_native(planner, desired);
    char *differs = have ? difference(planner, desired, have) : "was missing";
    bool renames =
        desired->former && !desired->is_held && !names_is_extended(planner->core, desired->former);
    if (desired->claim && !desired->is_held)
        desired->claim->applied = (desired->claim->applied || !differs[0]) &&
                                  !planner->desired_set.is_partial && !renames;
    if (renames && !(differs[0] && have == desired->former)) {
        plan_rename(planner, desired);
        return;
    }
    if (differs[0])
        plan_correction(planner, desired, have, differs);
    else if (!names_is_extended(planner->core, have))
        names_note_end(planner->core, want_of(planner, desired, have));
    if (!differs[0] && desired->claim && !desired->is_held && !have->maintenance &&
        have->start <= planner->core->clock->now && planner->job_view == JOB_VIEW_ALL)
        plan_limits(planner, desired, have);
    if (desired->claim && desired->claim->job && !desired->is_held)
        add_op_for(planner, NATIVE_OP__ACTION__ATTACH_JOB, desired, NULL,
                   have ? have : desired->native)
            ->op->job = arena_strdup(planner->arena, desired->claim->job);
}

struct op_plan op_plan_make(struct core *core, struct arena *arena, struct entry *entry,
                            const Inventory *have, enum job_view job_view)
{
    struct planner planner = {core,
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
            plan_hand_over(&planner, have->natives[i]);
    }
    plan_rescue(&planner, have);
    for (const struct desired_native *desired = planner.desired_set.by_tag; desired;
         desired = desired->hh.next)
        plan_native(&planner, desired);
    HASH_CLEAR(hh, planner.desired_set.by_tag);
    return planner.plan;
}

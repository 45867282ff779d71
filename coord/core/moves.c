#include "core/moves.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/quantity.h"
#include "core/claims.h"
#include "core/drift.h"
#include "core/entry.h"
#include "core/inventory.h"
#include "core/job_limits.h"
#include "core/names.h"
#include "core/natives.h"
#include "plan/native.h"

/* A series' queued jobs go on to the next occurrence this long before the end, since schedulers
 * hold or delete those that are still queued at it. */
#define PASS_LEAD_SECONDS_MIN 2
#define PASS_LEAD_SECONDS_MAX 20

/* No scheduler renames a reservation. So the new name is made far ahead, takes over the jobs, and
 * gets the true window once the old one is removed. A closed cover, which may overlap both since it
 * is maintenance, keeps other jobs off the nodes in between. */
#define PARKED_AHEAD (DAY * 365 * 8)
#define PARKED_PLACES 500000

struct planner {
    struct core *core;
    struct arena *arena;
    struct entry *entry;
    const Record *record;
    enum sight sight;
    struct wishes wishes;
    struct moves moves;
};

/* Valid until the next is added. */
static struct move *add_move(struct planner *planner, NativeOp__Action action, const Native *have,
                             const Native *want)
{
    NativeOp *op = PB_NEW(planner->arena, native_op);
    op->action = action;
    op->want = want ? (Native *)want : op->want;
    op->have = have ? (Native *)have : op->have;
    op->job_policy = planner->record ? planner->record->job_policy : JOB_POLICY__REFUSE;
    ARENA_PUSH(planner->arena, planner->moves.items, planner->moves.count, (struct move){.op = op});
    return &planner->moves.items[planner->moves.count - 1];
}

static struct move *add_move_for(struct planner *planner, NativeOp__Action action,
                                 const struct wish *wish, const Native *have, const Native *want)
{
    struct move *move = add_move(planner, action, have, want);
    move->for_hold = wish->is_held;
    move->stamp = wish->claim ? wish->claim->stamp : move->stamp;
    return move;
}

static bool is_parked_native(const struct planner *planner, const struct wish *wish,
                             const Native *native)
{
    return native->start > planner->core->now + PARKED_AHEAD / 2 &&
           native->end - native->start == MINUTE && native->start != wish->native->start;
}

/* The one that has the jobs; NULL if there is none. */
static const Native *standing(const struct planner *planner, const struct wish *wish)
{
    return wish->former && (!wish->have || is_parked_native(planner, wish, wish->have))
               ? wish->former
               : wish->have;
}

static bool has_nodes_of(const struct planner *planner, const struct wish *wish, const Native *have)
{
    struct core *core = planner->core;
    return text_equal(wish->native->nodes, have->nodes) ||
           roaring_bitmap_equals(wish->nodes,
                                 machine_parse(core->arena, core->machine, have->nodes));
}

/* The wish as it applies to this native, which keeps its name. */
static Native *want_of(struct planner *planner, const struct wish *wish, const Native *have)
{
    Native *want = arena_memdup(planner->arena, wish->native, sizeof *want);
    want->name = have->name;
    if (wish->is_held) /* A hold closes nothing that is open. */
        want->access = have->access;
    if (planner->entry->adoption && !have->queue[0])
        want->queue = "";
    if (names_is_extended(planner->core, have))
        want->end = have->end;
    return want;
}

/* "" if it is as wished. */
static char *difference(struct planner *planner, const struct wish *wish, const Native *have)
{
    return drift_describe(planner->core, planner->arena, have, want_of(planner, wish, have),
                          has_nodes_of(planner, wish, have));
}

static bool is_series(const struct planner *planner)
{
    return planner->record && planner->record->phase == PHASE__LIVE &&
           planner->record->spec->series->rule[0];
}

static int64_t passing_time(const Native *native)
{
    int64_t lead =
        MIN(MAX((native->end - native->start) / 5, PASS_LEAD_SECONDS_MIN), PASS_LEAD_SECONDS_MAX);
    return MAX(native->end - lead, native->start);
}

/* The native of the first occurrence after that time which is not about to end; NULL if none. */
static const Native *successor(const struct planner *planner, const char *tag, int64_t after)
{
    const Native *first = NULL;
    for (const struct wish *wish = planner->wishes.by_tag; wish; wish = wish->hh.next) {
        const Native *native = wish->is_held ? NULL : standing(planner, wish);
        if (native && !text_equal(native->tag, tag) && wish->native->start >= after &&
            passing_time(wish->native) > planner->core->now &&
            (!first || native->start < first->start))
            first = native;
    }
    return is_series(planner) ? first : NULL;
}

static void note_due(struct planner *planner, int64_t at)
{
    if (at > planner->core->now)
        planner->moves.due_at = MIN(planner->moves.due_at, at);
}

/* An occurrence near its end passes on its queued jobs, and after it the series' name. */
static void plan_hand_over(struct planner *planner, const Native *native)
{
    struct core *core = planner->core;
    uint32_t slot = record_slot_of_tag(native->tag, planner->entry->id);
    if (!slot)
        return;
    note_due(planner, passing_time(native));
    note_due(planner, native->end - PASS_LEAD_SECONDS_MIN);
    note_due(planner, native->end + 1);
    if (core->now < passing_time(native))
        return;
    planner->moves.is_partial = true;
    struct slot_jobs jobs = inventory_slot_jobs(core, planner->entry->id, slot);
    const Native *next = successor(planner, native->tag, native->start);
    if (next && jobs.waiting && planner->sight != SIGHT_NO_JOBS)
        add_move(planner, NATIVE_OP__ACTION__PASS_JOBS, native, next)->is_optional = true;
    if (next && native->end <= core->now && planner->sight != SIGHT_NO_JOBS &&
        jobs.count == jobs.waiting &&
        text_equal(native->name, text_or_empty(planner->entry->native_name))) {
        struct move *move = add_move(planner, NATIVE_OP__ACTION__REMOVE, native, NULL);
        move->op->spares_jobs = move->is_optional = true;
    }
}

/* Jobs that were still queued when an occurrence ended, as when resvd was down. */
static void plan_rescue(struct planner *planner, const Inventory *have)
{
    struct words stranded = inventory_stranded_in(planner->core, planner->entry->id);
    const Native *next = stranded.count ? successor(planner, "", 0) : NULL;
    if (!next || planner->sight != SIGHT_ALL_JOBS ||
        record_slot_of_tag(next->tag, planner->entry->id) < 2)
        return;
    for (size_t i = 0; i < stranded.count; i++) {
        Native *lost = PB_NEW(planner->arena, native);
        lost->tag = lost->name = arena_strdup(planner->arena, stranded.items[i]);
        PB_EACH (Native, native, have, natives)
            lost->name = text_equal(native->tag, lost->tag) ? native->name : lost->name;
        struct move *move = add_move(planner, NATIVE_OP__ACTION__PASS_JOBS, lost, next);
        move->is_optional = move->rescues = true;
    }
}

/* One whose cloud nodes are all being replaced keeps its queue and its jobs. */
static bool awaits_its_nodes(const struct planner *planner, const Native *native)
{
    for (const struct claim *claim = planner->entry->claims; claim && planner->wishes.is_partial;
         claim = claim->next)
        if (claim_is_committed(claim) &&
            text_equal(native->tag, record_native_tag(planner->core->arena, planner->entry->id,
                                                      claim->occupant.slot)))
            return true;
    return false;
}

/* Returns whether a wish has a use for it. */
static bool match(struct planner *planner, const Native *native)
{
    struct wish *wish = natives_find_wish(&planner->wishes, native->tag);
    int64_t now = planner->core->now;
    /* A start that has passed cannot be moved, and one that is over cannot be extended. */
    if (!wish || native->end <= now || wish->native->maintenance != native->maintenance ||
        (wish->native->start > now + NATIVE_MARGIN_SECONDS && native->start <= now &&
         native->start != wish->native->start))
        return false;
    if (planner->core->config.capabilities.chooses_names ||
        text_equal(native->name, wish->native->name))
        wish->have = native;
    else if (!wish->former || is_parked_native(planner, wish, wish->former))
        wish->former = native;
    return true;
}

static char *cover_tag(const struct planner *planner, const struct wish *wish)
{
    return arena_printf(planner->arena, "%s.h%010" PRIx64, planner->entry->id,
                        hash_text(0, wish->native->tag) >> 24);
}

/* Returns whether it is the cover of a native that has yet to get its true window. */
static bool match_cover(struct planner *planner, const Native *native)
{
    for (struct wish *wish = planner->wishes.by_tag; wish && native->maintenance;
         wish = wish->hh.next) {
        if (wish->have && is_parked_native(planner, wish, wish->have) &&
            text_equal(native->tag, cover_tag(planner, wish))) {
            wish->cover = native;
            return true;
        }
    }
    return false;
}

/* For the history: why a native of a booked shard cannot be updated. NULL if resv is the cause. */
static char *replacement_cause(struct planner *planner, const struct wish *wish,
                               const Native *native)
{
    char *cause = wish->claim && wish->claim->applied ? difference(planner, wish, native) : "";
    size_t jobs = inventory_slot_jobs(planner->core, planner->entry->id,
                                      record_slot_of_tag(native->tag, planner->entry->id))
                      .count;
    if (!cause[0] || is_parked_native(planner, wish, native) || wish->have || wish->former)
        return NULL;
    return jobs ? arena_printf(planner->arena, "%s, and lost its %zu job%s", cause, jobs,
                               text_plural(jobs))
                : cause;
}

static void plan_removal(struct planner *planner, const Native *native)
{
    struct core *core = planner->core;
    struct wish *wish = natives_find_wish(&planner->wishes, native->tag);
    bool ends_by_itself = native->end <= core->now + NATIVE_MARGIN_SECONDS;
    if (!wish && (ends_by_itself || match_cover(planner, native) ||
                  awaits_its_nodes(planner, native) || names_is_extended(core, native) ||
                  natives_awaits_claim(core, planner->entry, native->tag)))
        return;
    const Native *next = record_slot_of_tag(native->tag, planner->entry->id)
                             ? successor(planner, native->tag, native->start)
                             : NULL;
    if (next && planner->record->job_policy == JOB_POLICY__REFUSE)
        add_move(planner, NATIVE_OP__ACTION__PASS_JOBS, native, next)->is_optional = true;
    struct move *move = add_move(planner, NATIVE_OP__ACTION__REMOVE, native, NULL);
    move->undoes = wish ? replacement_cause(planner, wish, native) : NULL;
    if (move->undoes) {
        move->op->job_policy = JOB_POLICY__REFUSE;
        wish->is_replaced = true;
    }
}

static Native *cover_native(struct planner *planner, const struct wish *wish)
{
    Native *cover = PB_NEW(planner->arena, native);
    cover->tag = cover->name = cover_tag(planner, wish);
    cover->nodes = wish->native->nodes;
    cover->start = wish->native->start;
    cover->end = wish->native->end;
    cover->maintenance = cover->over_jobs = true;
    return cover;
}

static Native *parked_native(struct planner *planner, const struct wish *wish)
{
    Native *parked = arena_memdup(planner->arena, wish->native, sizeof *parked);
    uint64_t place = hash_text((uint64_t)planner->core->now, parked->tag) % PARKED_PLACES;
    parked->start = wish->have ? wish->have->start
                               : planner->core->now + PARKED_AHEAD + (int64_t)place * MINUTE;
    parked->end = parked->start + MINUTE;
    return parked;
}

static void plan_rename(struct planner *planner, const struct wish *wish)
{
    const Native *have = wish->have;
    if (!have) {
        add_move(planner, NATIVE_OP__ACTION__CREATE, NULL, parked_native(planner, wish));
        return;
    }
    if (is_parked_native(planner, wish, have) &&
        !(has_nodes_of(planner, wish, have) &&
          pb_equal(planner->core->arena, have->access, wish->native->access)))
        add_move(planner, NATIVE_OP__ACTION__UPDATE, have, parked_native(planner, wish))
            ->is_needed_by_next = true;
    struct move *move = add_move(planner, NATIVE_OP__ACTION__PASS_JOBS, wish->former, have);
    move->op->with_running = move->is_needed_by_next = true;
    if (!wish->cover)
        add_move(planner, NATIVE_OP__ACTION__CREATE, NULL, cover_native(planner, wish))
            ->is_needed_by_next = true;
    move = add_move(planner, NATIVE_OP__ACTION__REMOVE, wish->former, NULL);
    move->op->spares_jobs = move->is_needed_by_next = true;
    add_move(planner, NATIVE_OP__ACTION__UPDATE, have, wish->native);
}

static void plan_limits(struct planner *planner, const struct wish *wish, const Native *have)
{
    struct core *core = planner->core;
    size_t count;
    Job **jobs = inventory_jobs_of(core, planner->entry->id, &count);
    int64_t limit = 0, limit_for = -1;
    for (size_t i = 0; i < count; i++) {
        if (!text_equal(jobs[i]->native, have->tag) ||
            !job_limits_is_default(core, wish->claim, jobs[i]))
            continue;
        if (limit_for != jobs[i]->time_limit)
            limit = job_limits_fit(core, wish->claim, jobs[i], is_series(planner));
        limit_for = jobs[i]->time_limit;
        if (!limit)
            continue;
        struct move *move = add_move(planner, NATIVE_OP__ACTION__LIMIT_JOB, NULL, have);
        move->op->job = arena_strdup(planner->arena, jobs[i]->id);
        move->op->time_limit = limit;
        move->is_optional = move->rescues = true;
    }
}

static void plan_correction(struct planner *planner, const struct wish *wish, const Native *have,
                            char *differs)
{
    struct move *move =
        add_move_for(planner, have ? NATIVE_OP__ACTION__UPDATE : NATIVE_OP__ACTION__CREATE, wish,
                     have, have ? want_of(planner, wish, have) : wish->native);
    if (!wish->claim || !wish->claim->applied)
        return;
    /* The record's policy was for the jobs of its last change, which is done. */
    move->op->job_policy = JOB_POLICY__REFUSE;
    if (have && have->spelled_out) {
        Native meant = *have;
        meant.access = wish->native->access;
        differs = difference(planner, wish, &meant);
    }
    move->undoes = differs[0] && !wish->is_replaced ? differs : NULL;
}

static void plan_wish(struct planner *planner, const struct wish *wish)
{
    const Native *have = standing(planner, wish);
    char *differs = have ? difference(planner, wish, have) : "was missing";
    bool renames =
        wish->former && !wish->is_held && !names_is_extended(planner->core, wish->former);
    if (wish->claim && !wish->is_held)
        wish->claim->applied =
            (wish->claim->applied || !differs[0]) && !planner->wishes.is_partial && !renames;
    if (renames && !(differs[0] && have == wish->former)) {
        plan_rename(planner, wish);
        return;
    }
    if (differs[0])
        plan_correction(planner, wish, have, differs);
    else if (!names_is_extended(planner->core, have))
        names_note_end(planner->core, want_of(planner, wish, have));
    if (!differs[0] && wish->claim && !wish->is_held && !have->maintenance &&
        have->start <= planner->core->now && planner->sight == SIGHT_ALL_JOBS)
        plan_limits(planner, wish, have);
    if (wish->claim && wish->claim->job && !wish->is_held)
        add_move_for(planner, NATIVE_OP__ACTION__ATTACH_JOB, wish, NULL, have ? have : wish->native)
            ->op->job = arena_strdup(planner->arena, wish->claim->job);
}

struct moves moves_plan(struct core *core, struct arena *arena, struct entry *entry,
                        const Inventory *have, enum sight sight)
{
    struct planner planner = {core,
                              arena,
                              entry,
                              entry_record(core, entry),
                              sight,
                              natives_wish(core, arena, entry, have),
                              .moves = {.due_at = NEVER}};
    planner.moves.is_partial = planner.wishes.is_partial;
    bool *is_used = ARENA_ARRAY(core->arena, bool, have->n_natives);
    for (size_t i = 0; i < have->n_natives; i++)
        is_used[i] = match(&planner, have->natives[i]);
    for (size_t i = 0; i < have->n_natives; i++) {
        size_t before = planner.moves.count;
        if (!is_used[i])
            plan_removal(&planner, have->natives[i]);
        if (planner.moves.count == before)
            plan_hand_over(&planner, have->natives[i]);
    }
    plan_rescue(&planner, have);
    for (const struct wish *wish = planner.wishes.by_tag; wish; wish = wish->hh.next)
        plan_wish(&planner, wish);
    HASH_CLEAR(hh, planner.wishes.by_tag);
    return planner.moves;
}

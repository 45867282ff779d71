#include "core/pass.h"

#include "base/hash.h"
#include "base/quantity.h"
#include "core/claims.h"
#include "core/drift.h"
#include "core/entry.h"
#include "core/holds.h"
#include "core/names.h"
#include "core/observe.h"
#include "core/persist.h"
#include "core/polling.h"
#include "core/reconcile.h"
#include "core/review.h"

/* The wall clock may jump, so a timer for it is not trusted for longer than this. */
#define DUE_MS_MAX 3600000
#define RELAPSES_BEFORE_COMPLAINT 3
/* Grows with each refusal. */
#define RESCUE_PAUSE_MS 10000

struct pass {
    struct arena *arena;
    Inventory *have;
    struct moves moves;
    size_t next;
    bool progressed, refused, renamed;
    bool is_hopeless; /* it was refused for good */
    bool outdated;    /* the claims have changed since it was planned */
};

void backing_set_have(struct backing *backing, Bytes have)
{
    backing->decoded_in = 0;
    free(backing->have.data);
    backing->have = (Bytes){have.len, have.len ? must_memdup(have.data, have.len) : NULL};
}

void backing_doubt(struct core *core, struct backing *backing, int64_t duration_ms)
{
    backing->doubts = true;
    backing->doubts_until = MAX(backing->doubts_until, core->now_ms + duration_ms);
}

static void take_step(struct core *core, struct backing *backing)
{
    const struct move *move = &backing->pass->moves.items[backing->pass->next];
    const NativeOp *op = move->op;
    if (op->action == NATIVE_OP__ACTION__UPDATE && op->want->end != op->have->end)
        names_note_end(core, op->want);
    /* The scheduler must not get ahead of what a restart would find. */
    if (link_is_listed(&backing->entry->unsaved))
        outbox_note_write(core, URGENT);
    core->outbox.needed = MAX(core->outbox.needed, core->outbox.cut);
    core->scheduler.calls++;
    outbox_add(core, (struct effect){EFFECT_NATIVE_OP, backing->entry->id,
                                     .bytes = pb_pack(core->arena, move->op)});
}

static struct pass *new_pass(const struct backing *backing)
{
    struct arena *arena = arena_create();
    struct pass *pass = ARENA_NEW(arena, struct pass);
    pass->arena = arena;
    pass->have = PB_UNPACK(arena, inventory, backing->have);
    INVARIANT(pass->have != NULL);
    return pass;
}

bool pass_can_begin(struct core *core, const struct backing *backing)
{
    return !backing->pass && !backing->unsure && !core->scheduler.error.text[0] &&
           !reconcile_awaits_audit(core, backing->entry);
}

/* Takes the moves away. They stay due, so that they are made once the peer is active. */
static void log_instead(struct core *core, struct backing *backing, struct moves *moves)
{
    struct words lines = {0};
    uint64_t hash = 0;
    for (size_t i = 0; i < moves->count; i++) {
        if (moves->items[i].for_hold)
            continue;
        words_add(core->arena, &lines, observe_describe(core->arena, moves->items[i].op));
        hash = hash_text(hash, lines.items[lines.count - 1]);
    }
    for (size_t i = 0; hash != backing->would_hash && i < lines.count; i++)
        observe_log(core, lines.items[i]);
    backing->would_hash = hash;
    backing->due |= moves->count > 0;
    moves->count = 0;
}

static void on_due(struct core *core, struct timer *timer)
{
    struct backing *backing = CONTAINER_OF(timer, struct backing, timer);
    backing->due = true;
    polling_refresh(core);
}

/* All the names of a pass reach the disk in one write. */
static void take_names(struct core *core, struct backing *backing, const struct pass *pass)
{
    struct words coming = {0};
    for (size_t i = 0; i < pass->moves.count; i++) {
        const NativeOp *op = pass->moves.items[i].op;
        if (op->action == NATIVE_OP__ACTION__CREATE)
            words_add(core->arena, &coming, names_key(core, op->want));
    }
    if (!backing->doubts)
        names_settle(core, backing->entry, pass->have, coming);
    for (size_t i = 0; i < pass->moves.count; i++) {
        const NativeOp *op = pass->moves.items[i].op;
        if (op->action != NATIVE_OP__ACTION__CREATE)
            continue;
        names_take(core, backing->entry, op->want);
        names_note_end(core, op->want);
    }
}

void pass_begin(struct core *core, struct backing *backing)
{
    struct pass *pass = new_pass(backing);
    enum sight sight = backing->passed_poll >= core->scheduler.seen_poll ? SIGHT_NO_JOBS
                       : core->now_ms < backing->rescues_from            ? SIGHT_QUEUED_JOBS
                                                                         : SIGHT_ALL_JOBS;
    pass->moves = moves_plan(core, pass->arena, backing->entry, pass->have, sight);
    backing->due = pass->moves.is_partial;
    backing->holds_backed = true;
    if (pass->moves.due_at == NEVER)
        timer_cancel(core, &backing->timer);
    else
        timer_set(core, &backing->timer, MIN(pass->moves.due_at * 1000 - core->wall_ms, DUE_MS_MAX),
                  on_due);
    if (core->config.policy->observes)
        log_instead(core, backing, &pass->moves);
    take_names(core, backing, pass);
    bool differs = false;
    for (size_t i = 0; i < pass->moves.count; i++) {
        backing->holds_backed &= !pass->moves.items[i].for_hold;
        differs |= !pass->moves.items[i].for_hold && !pass->moves.items[i].is_optional;
    }
    /* The scheduler's words are kept for the answer to a hold that it has refused. */
    for (const struct claim *claim = backing->entry->claims; claim; claim = claim->next)
        differs |= claim->verdict != HELD__VERDICT__YES;
    /* Only a look shows that what was undone has stayed so. */
    if (!differs && (!backing->relapses || backing->trusted_poll <= core->scheduler.seen_poll)) {
        backing->relapses = 0;
        if ((backing->complaint.failures || !pass->moves.count) &&
            complaint_clear(&backing->complaint))
            review_soon(core, backing->entry);
    }
    if (pass->moves.count) {
        backing->pass = pass;
        take_step(core, backing);
    } else {
        arena_destroy(pass->arena);
    }
}

void pass_renew(struct core *core, struct backing *backing)
{
    backing->due = true;
    backing->holds_backed = false;
    if (backing->pass)
        backing->pass->outdated = true;
    else if (pass_can_begin(core, backing))
        pass_begin(core, backing);
}

bool pass_check(struct core *core, struct backing *backing, const struct claim *claim,
                const Access *access)
{
    const struct occupant *own = &claim->occupant;
    const Native *have = reconcile_native(
        core, backing->entry, record_native_tag(core->arena, backing->entry->id, own->slot));
    if (!have || have->start > core->now)
        return false;
    if (!pass_can_begin(core, backing))
        return true;
    struct pass *pass = backing->pass = new_pass(backing);
    struct move move = {PB_NEW(pass->arena, native_op), true, claim->stamp};
    move.op->action = NATIVE_OP__ACTION__CHECK;
    move.op->have = pb_copy(pass->arena, have);
    Native *want = move.op->want = pb_copy(pass->arena, have);
    want->nodes = machine_fold(pass->arena, core->machine, own->nodes);
    want->start = own->start;
    want->end = own->end;
    want->access = pb_copy(pass->arena, access);
    ARENA_PUSH(pass->arena, pass->moves.items, pass->moves.count, move);
    take_step(core, backing);
    return true;
}

/* As the scheduler has it after the step. `names` are those that it has chosen, if any. */
static Native *result_of(struct arena *arena, const NativeOp *op, const char *names)
{
    Native *native = arena_memdup(arena, op->want, sizeof *native);
    struct words pieces = text_split(arena, names, ",");
    native->name = pieces.count        ? pieces.items[0]
                   : op->have->name[0] ? op->have->name
                                       : native->name;
    native->queue = native->queue[0] ? native->queue : op->have->queue;
    native->additions = op->have->additions;
    for (size_t i = 0; i < pieces.count; i++) {
        PB_ADD(arena, native, pieces, PB_NEW(arena, piece));
        native->pieces[i]->name = pieces.items[i];
    }
    return native;
}

static const char *tag_of(const NativeOp *op)
{
    return op->action == NATIVE_OP__ACTION__REMOVE ? op->have->tag : op->want->tag;
}

static void note_undoing(struct core *core, struct backing *backing, const struct move *move)
{
    const NativeOp *op = move->op;
    if (!backing->relapses || backing->undone_poll != core->scheduler.seen_poll) {
        uint64_t hash = hash_text(hash_text(0, tag_of(op)), move->undoes);
        backing->relapses = hash == backing->undone_hash ? backing->relapses + 1 : 1;
        backing->undone_hash = hash;
        backing->undone_poll = core->scheduler.seen_poll;
    }
    if (backing->relapses == 1)
        drift_note(core, backing->entry,
                   arena_printf(core->arena, "%s %s in %s's scheduler; %s",
                                op->have->name[0] ? op->have->name : op->want->name, move->undoes,
                                core->self->name,
                                op->action == NATIVE_OP__ACTION__CREATE   ? "put it back"
                                : op->action == NATIVE_OP__ACTION__UPDATE ? "set it as booked"
                                                                          : "made it anew"));
    if (backing->relapses < RELAPSES_BEFORE_COMPLAINT)
        return;
    complaint_note(core, &backing->complaint, tag_of(op),
                   arena_printf(core->arena, "again and again it %s", move->undoes));
    complaint_mark(core, &backing->complaint, tag_of(op), true);
    if (complaint_count(core, &backing->complaint, true))
        review_soon(core, backing->entry);
}

static void note_done(struct core *core, struct backing *backing, const struct move *move,
                      const struct event *event)
{
    const NativeOp *op = move->op;
    struct arena *arena = backing->pass->arena;
    Inventory *have = backing->pass->have;
    size_t at = 0;
    while (at < have->n_natives &&
           !text_equal(names_key(core, have->natives[at]), names_key(core, op->have)))
        at++;
    if (!move->for_hold && !move->is_optional)
        complaint_mark(core, &backing->complaint, tag_of(op), false);
    if (move->undoes && event->outcome != OUTCOME_NEEDLESS)
        note_undoing(core, backing, move);
    if (op->action == NATIVE_OP__ACTION__CREATE) {
        PB_ADD(arena, have, natives, result_of(arena, op, event->text));
        core->paths[PATH_NATIVE_PUT_BACK] += move->undoes != NULL;
        core->paths[PATH_NATIVE_FOLDED] += move->for_hold && strstr(op->want->tag, ".h") != NULL;
        if (!move->for_hold && !move->undoes)
            outbox_log(core, LOG_LEVEL_INFO, "made %s in the scheduler", op->want->name);
    } else if (op->action == NATIVE_OP__ACTION__UPDATE && at < have->n_natives) {
        have->natives[at] = result_of(arena, op, event->text);
    } else if (op->action == NATIVE_OP__ACTION__REMOVE && at < have->n_natives) {
        have->natives[at] = have->natives[--have->n_natives];
        core->paths[PATH_RENAMED] += move->is_needed_by_next;
        outbox_log(core, LOG_LEVEL_INFO, "removed %s from the scheduler", op->have->name);
    }
    core->paths[PATH_JOBS_PASSED] += op->action == NATIVE_OP__ACTION__PASS_JOBS;
    backing->rescue_failures = move->rescues ? 0 : backing->rescue_failures;
    if (op->action == NATIVE_OP__ACTION__LIMIT_JOB)
        outbox_log(core, LOG_LEVEL_INFO,
                   "job %s had its queue's default time limit, and gets %s to start in %s", op->job,
                   duration_format(core->arena, op->time_limit), op->want->name);
    core->paths[PATH_JOB_LIMITED] += op->action == NATIVE_OP__ACTION__LIMIT_JOB;
    backing->pass->progressed |=
        op->action != NATIVE_OP__ACTION__PASS_JOBS && op->action != NATIVE_OP__ACTION__LIMIT_JOB;
}

static void note_for_claims(struct core *core, struct backing *backing, const struct move *move,
                            Held__Verdict verdict)
{
    for (struct claim *claim = backing->entry->claims; claim; claim = claim->next) {
        if (!stamp_equal(claim->stamp, move->stamp))
            continue;
        if (move->op->action == NATIVE_OP__ACTION__ATTACH_JOB) {
            text_keep(&claim->job, NULL);
            persist_entry(core, backing->entry, LAZY);
        } else if (verdict == HELD__VERDICT__YES) {
            claim->checked |= move->op->action == NATIVE_OP__ACTION__CHECK;
        } else if (!claim_is_committed(claim)) {
            claim->verdict = (uint8_t)verdict;
            backing->pass->outdated = true;
        }
    }
}

/* Returns what that means for a hold. */
static Held__Verdict note_failure(struct core *core, struct backing *backing,
                                  const struct move *move, const struct event *event)
{
    const NativeOp *op = move->op;
    bool is_unknown = event->outcome == OUTCOME_UNKNOWN ||
                      (event->outcome == OUTCOME_NAME_TAKEN && backing->doubts);
    backing->unsure |= is_unknown || event->outcome == OUTCOME_NAME_TAKEN;
    if (event->outcome == OUTCOME_UNKNOWN) {
        core->paths[PATH_STEP_UNKNOWN]++;
        backing_doubt(core, backing, core->config.command_ms);
    } else if (op->action == NATIVE_OP__ACTION__CREATE && !backing->doubts) {
        core->paths[PATH_NAME_TAKEN] += event->outcome == OUTCOME_NAME_TAKEN;
        names_give_up(core, op->want);
    }
    if (move->rescues && !is_unknown)
        backing->rescues_from = core->now_ms + RESCUE_PAUSE_MS * backing->rescue_failures++;
    if (move->is_optional && backing->complaint.failures)
        return HELD__VERDICT__YES;
    complaint_note(core, &backing->complaint, tag_of(op), event->text);
    if (!move->for_hold && !move->is_optional)
        complaint_mark(core, &backing->complaint, tag_of(op), true);
    core->paths[PATH_HOLD_DENIED] += move->for_hold && !is_unknown;
    backing->pass->refused |= (!move->for_hold || is_unknown) && !move->is_optional &&
                              op->action != NATIVE_OP__ACTION__ATTACH_JOB;
    backing->pass->is_hopeless |= !move->for_hold && event->outcome == OUTCOME_INVALID;
    if (is_unknown && !complaint_stands(&backing->complaint))
        return HELD__VERDICT__YES;
    return event->outcome == OUTCOME_INVALID ? HELD__VERDICT__NEVER : HELD__VERDICT__DENIED;
}

static void pass_end(struct core *core, struct backing *backing)
{
    struct pass pass = *backing->pass;
    backing_set_have(backing, pb_pack(core->arena, pass.have));
    arena_destroy(pass.arena);
    backing->pass = NULL;
    backing->due = true;
    bool goes_on = !backing->unsure && (pass.progressed || pass.outdated);
    bool tries_again =
        pass.refused && !goes_on && complaint_count(core, &backing->complaint, pass.is_hopeless);
    if (goes_on)
        pass_renew(core, backing);
    else if (tries_again || (backing->unsure && !pass.refused))
        polling_refresh(core);
    if (tries_again || (pass.progressed && (core->config.capabilities.chooses_names ||
                                            backing->entry->native_name || pass.renamed)))
        review_soon(core, backing->entry);
    holds_resume(core, backing->entry);
}

void pass_on_step_done(struct core *core, struct backing *backing, const struct event *event)
{
    struct pass *pass = backing->pass;
    const struct move *move = &pass->moves.items[pass->next++];
    bool is_done = event->outcome == OUTCOME_DONE || event->outcome == OUTCOME_NEEDLESS;
    if (move->op->action != NATIVE_OP__ACTION__CHECK)
        backing->trusted_poll = core->scheduler.polls + 1;
    if (move->is_optional)
        backing->passed_poll = core->scheduler.polls;
    pass->renamed |= move->is_needed_by_next;
    if (is_done)
        note_done(core, backing, move, event);
    Held__Verdict verdict = is_done ? HELD__VERDICT__YES : note_failure(core, backing, move, event);
    if (is_done || verdict != HELD__VERDICT__YES)
        note_for_claims(core, backing, move, verdict);
    pass->outdated |= core->config.policy->observes;
    if (pass->next < pass->moves.count && !pass->outdated && !backing->unsure &&
        (is_done || !move->is_needed_by_next))
        take_step(core, backing);
    else
        pass_end(core, backing);
}

void pass_outdate(struct backing *backing)
{
    if (backing->pass)
        backing->pass->outdated = true;
}

void pass_discard(struct backing *backing)
{
    if (backing->pass)
        arena_destroy(backing->pass->arena);
    backing->pass = NULL;
}

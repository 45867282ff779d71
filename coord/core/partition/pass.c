#include "partition/pass.h"

#include "base/hash.h"
#include "partition/drift.h"
#include "partition/names.h"
#include "partition/observe.h"
#include "partition/op_plan.h"
#include "partition/polling.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"
#include "runtime/persist.h"
#include "runtime/review.h"

/* The wall clock may jump, so a timer for it is not trusted for longer than this. */
#define DUE_MS_MAX 3600000
#define DRIFT_REPEATS_BEFORE_REPORT 3
/* The pause grows by this much with each failed rescue. */
#define RESCUE_PAUSE_MS 10000

struct pass {
    struct arena *arena;
    Inventory *have;
    struct op_plan plan;
    size_t next;
    bool progressed, refused, renamed;
    bool failed_for_good; /* retrying cannot help */
    bool outdated;        /* the claims have changed since it was planned */
};

static void run_next_op(struct core *core, struct native_state *native_state)
{
    const struct planned_op *planned = &native_state->pass->plan.items[native_state->pass->next];
    const NativeOp *op = planned->op;
    if (op->action == NATIVE_OP__ACTION__UPDATE && op->want->end != op->have->end)
        names_note_end(core, op->want);
    /* The scheduler must not get ahead of what a restart would find. */
    persist_await_entry(core, native_state->entry);
    core->partition->scheduler.calls++;
    outbox_add(core, (struct effect){EFFECT_NATIVE_OP, native_state->entry->id,
                                     .bytes = pb_pack(core->arena, planned->op)});
}

static struct pass *new_pass(const struct native_state *native_state)
{
    struct arena *arena = arena_create();
    struct pass *pass = ARENA_NEW(arena, struct pass);
    pass->arena = arena;
    pass->have = PB_UNPACK(arena, inventory, native_state->have);
    INVARIANT(pass->have != NULL);
    return pass;
}

bool pass_can_begin(struct core *core, const struct native_state *native_state)
{
    return !native_state->pass && !native_state->needs_poll &&
           !core->partition->scheduler.error.text[0] && peers_have_answered(core) &&
           !native_state_awaits_audit(core, native_state->entry) &&
           !native_state_is_frozen(core, native_state->entry);
}

/* Logs the operations and empties the plan. They stay due, so they run once observe mode ends. */
static void log_instead(struct core *core, struct native_state *native_state, struct op_plan *plan)
{
    struct words lines = {0};
    uint64_t hash = 0;
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->items[i].for_hold)
            continue;
        words_add(core->arena, &lines, observe_describe(core->arena, plan->items[i].op));
        hash = hash_text(hash, lines.items[lines.count - 1]);
    }
    for (size_t i = 0; hash != native_state->observed_hash && i < lines.count; i++)
        observe_log(core, lines.items[i]);
    native_state->observed_hash = hash;
    native_state->due |= plan->count > 0;
    plan->count = 0;
}

static void on_due(struct core *core, struct timer *timer)
{
    struct native_state *native_state = CONTAINER_OF(timer, struct native_state, timer);
    native_state->due = true;
    polling_refresh(core);
}

/* Takes all the names of a pass up front, so that they reach the disk in one write. */
static void take_names(struct core *core, struct native_state *native_state,
                       const struct pass *pass)
{
    struct words coming = {0};
    for (size_t i = 0; i < pass->plan.count; i++) {
        const NativeOp *op = pass->plan.items[i].op;
        if (op->action == NATIVE_OP__ACTION__CREATE)
            words_add(core->arena, &coming, names_key(core, op->want));
    }
    if (!native_state->has_late_command)
        names_settle(core, native_state->entry, pass->have, coming);
    for (size_t i = 0; i < pass->plan.count; i++) {
        const NativeOp *op = pass->plan.items[i].op;
        if (op->action != NATIVE_OP__ACTION__CREATE)
            continue;
        names_take(core, native_state->entry, op->want);
        names_note_end(core, op->want);
    }
}

void pass_begin(struct core *core, struct native_state *native_state)
{
    struct pass *pass = new_pass(native_state);
    enum job_view job_view = native_state->jobs_handled_poll >= core->partition->scheduler.full_poll
                                 ? JOB_VIEW_NONE
                             : core->clock->now_ms < native_state->rescues_from ? JOB_VIEW_QUEUED
                                                                                : JOB_VIEW_ALL;
    pass->plan = op_plan_make(core, pass->arena, native_state->entry, pass->have, job_view);
    native_state->due = pass->plan.is_partial;
    native_state->holds_applied = true;
    if (pass->plan.due_at == NEVER)
        timer_cancel(core, &native_state->timer);
    else
        timer_set(core, &native_state->timer,
                  MIN(pass->plan.due_at * 1000 - core->clock->host_ms, DUE_MS_MAX), on_due);
    if (core->config->policy->observes)
        log_instead(core, native_state, &pass->plan);
    take_names(core, native_state, pass);
    bool differs = false;
    for (size_t i = 0; i < pass->plan.count; i++) {
        native_state->holds_applied &= !pass->plan.items[i].for_hold;
        differs |= !pass->plan.items[i].for_hold && !pass->plan.items[i].is_optional;
    }
    /* Keep the scheduler's error message for the answer to a hold that it refused. */
    for (const struct claim *claim = native_state->entry->partition->claims; claim;
         claim = claim->next)
        differs |= claim->verdict != HELD__VERDICT__YES;
    /* Only a new poll can show that an undone change has not come back. */
    if (!differs && (!native_state->drift_repeats ||
                     native_state->trusted_poll <= core->partition->scheduler.seen_poll)) {
        native_state->drift_repeats = 0;
        if ((native_state->failures.count || !pass->plan.count) &&
            op_failures_clear(&native_state->failures))
            review_soon(core, native_state->entry);
    }
    if (pass->plan.count) {
        native_state->pass = pass;
        run_next_op(core, native_state);
    } else {
        arena_destroy(pass->arena);
    }
}

void pass_renew(struct core *core, struct native_state *native_state)
{
    native_state->due = true;
    native_state->holds_applied = false;
    if (native_state->pass)
        native_state->pass->outdated = true;
    else if (pass_can_begin(core, native_state))
        pass_begin(core, native_state);
}

bool pass_check(struct core *core, struct native_state *native_state, const struct claim *claim,
                const Access *access)
{
    const struct occupant *own = &claim->occupant;
    const Native *have =
        native_state_native(core, native_state->entry,
                            record_native_tag(core->arena, native_state->entry->id, own->slot));
    if (!have || have->start > core->clock->host)
        return false;
    if (!pass_can_begin(core, native_state))
        return true;
    struct pass *pass = native_state->pass = new_pass(native_state);
    struct planned_op planned = {PB_NEW(pass->arena, native_op), true, claim->stamp};
    planned.op->action = NATIVE_OP__ACTION__CHECK;
    planned.op->have = pb_copy(pass->arena, have);
    Native *want = planned.op->want = pb_copy(pass->arena, have);
    want->nodes = machine_fold(pass->arena, core->partition->machine, own->nodes);
    want->amount = amount_write(pass->arena, own->amount);
    want->licenses = arena_strdup(pass->arena, text_or_empty(own->licenses));
    want->start = own->start;
    want->end = own->end;
    want->access = pb_copy(pass->arena, access);
    ARENA_PUSH(pass->arena, pass->plan.items, pass->plan.count, planned);
    run_next_op(core, native_state);
    return true;
}

/* Returns the native as it is after the operation. `names` lists the names that the scheduler
 * chose, if any. */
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

static void note_undone_change(struct core *core, struct native_state *native_state,
                               const struct planned_op *planned)
{
    const NativeOp *op = planned->op;
    if (!native_state->drift_repeats ||
        native_state->undone_poll != core->partition->scheduler.seen_poll) {
        uint64_t hash = hash_text(hash_text(0, tag_of(op)), planned->undoes);
        native_state->drift_repeats =
            hash == native_state->undone_hash ? native_state->drift_repeats + 1 : 1;
        native_state->undone_hash = hash;
        native_state->undone_poll = core->partition->scheduler.seen_poll;
    }
    if (native_state->drift_repeats == 1)
        drift_note(core, native_state->entry,
                   arena_printf(core->arena, "%s %s in %s's scheduler; %s",
                                op->have->name[0] ? op->have->name : op->want->name,
                                planned->undoes, core->self->name,
                                op->action == NATIVE_OP__ACTION__CREATE   ? "put it back"
                                : op->action == NATIVE_OP__ACTION__UPDATE ? "set it as booked"
                                                                          : "created it again"));
    if (native_state->drift_repeats < DRIFT_REPEATS_BEFORE_REPORT)
        return;
    op_failures_note(core, &native_state->failures, tag_of(op),
                     arena_printf(core->arena, "it keeps being changed: it %s", planned->undoes));
    op_failures_mark(core, &native_state->failures, tag_of(op), true);
    if (op_failures_count(core, &native_state->failures, true))
        review_soon(core, native_state->entry);
}

static void note_done(struct core *core, struct native_state *native_state,
                      const struct planned_op *planned, const struct event *event)
{
    const NativeOp *op = planned->op;
    struct arena *arena = native_state->pass->arena;
    Inventory *have = native_state->pass->have;
    size_t at = 0;
    while (at < have->n_natives &&
           !text_equal(names_key(core, have->natives[at]), names_key(core, op->have)))
        at++;
    if (!planned->for_hold && !planned->is_optional)
        op_failures_mark(core, &native_state->failures, tag_of(op), false);
    if (planned->undoes && event->outcome != OUTCOME_NEEDLESS)
        note_undone_change(core, native_state, planned);
    if (op->action == NATIVE_OP__ACTION__CREATE) {
        PB_ADD(arena, have, natives, result_of(arena, op, event->text));
        path_note_if(core, PATH_NATIVE_PUT_BACK, planned->undoes != NULL);
        path_note_if(core, PATH_NATIVE_FOLDED,
                     planned->for_hold && strstr(op->want->tag, ".h") != NULL);
        if (!planned->for_hold && !planned->undoes)
            outbox_log(core, LOG_LEVEL_INFO, "made %s in the scheduler", op->want->name);
    } else if (op->action == NATIVE_OP__ACTION__UPDATE && at < have->n_natives) {
        have->natives[at] = result_of(arena, op, event->text);
    } else if (op->action == NATIVE_OP__ACTION__REMOVE && at < have->n_natives) {
        have->natives[at] = have->natives[--have->n_natives];
        path_note_if(core, PATH_RENAMED, planned->is_needed_by_next);
        outbox_log(core, LOG_LEVEL_INFO, "removed %s from the scheduler", op->have->name);
    }
    path_note_if(core, PATH_JOBS_PASSED, op->action == NATIVE_OP__ACTION__PASS_JOBS);
    native_state->rescue_failures = planned->rescues ? 0 : native_state->rescue_failures;
    if (op->action == NATIVE_OP__ACTION__LIMIT_JOB)
        outbox_log(core, LOG_LEVEL_INFO,
                   "job %s had its queue's default time limit, and gets %s to start in %s", op->job,
                   duration_format(core->arena, op->time_limit), op->want->name);
    path_note_if(core, PATH_JOB_LIMITED, op->action == NATIVE_OP__ACTION__LIMIT_JOB);
    path_note_if(core, PATH_NATIVE_REPLACED,
                 op->action == NATIVE_OP__ACTION__REMOVE && op->spares_jobs && op->have->amount[0]);
    path_note_if(core, PATH_JOBS_EVICTED, op->action == NATIVE_OP__ACTION__EVICT_JOBS);
    PB_EACH (Job, job, op, jobs)
        outbox_log(core, LOG_LEVEL_INFO, "%s job %s of %s for the urgent reservation %s",
                   op->eviction == EVICTION__KILL ? "cancelled" : "requeued", job->id, job->user,
                   op->want->name);
    native_state->pass->progressed |=
        op->action != NATIVE_OP__ACTION__PASS_JOBS && !planned->rescues;
}

static void note_for_claims(struct core *core, struct native_state *native_state,
                            const struct planned_op *planned, Held__Verdict verdict)
{
    for (struct claim *claim = native_state->entry->partition->claims; claim; claim = claim->next) {
        if (!stamp_equal(claim->stamp, planned->stamp))
            continue;
        if (planned->op->action == NATIVE_OP__ACTION__ATTACH_JOB) {
            text_keep(&claim->job, NULL);
            persist_entry(core, native_state->entry, LAZY);
        } else if (verdict == HELD__VERDICT__YES) {
            claim->checked |= planned->op->action == NATIVE_OP__ACTION__CHECK;
        } else if (!claim_is_committed(claim)) {
            claim->verdict = (uint8_t)verdict;
            native_state->pass->outdated = true;
        }
    }
}

/* A native that could not be removed keeps its name from the one that was to replace it. */
static bool has_native(const struct core *core, const struct pass *pass, const Native *wanted)
{
    PB_EACH (Native, native, pass->have, natives)
        if (text_equal(names_key(core, native), names_key(core, wanted)))
            return true;
    return false;
}

/* Records a failed operation, and returns the verdict for the hold that it served. */
static Held__Verdict note_failure(struct core *core, struct native_state *native_state,
                                  const struct planned_op *planned, const struct event *event)
{
    const NativeOp *op = planned->op;
    bool is_unknown = event->outcome == OUTCOME_UNKNOWN ||
                      (event->outcome == OUTCOME_NAME_TAKEN && native_state->has_late_command);
    native_state->needs_poll |= is_unknown || event->outcome == OUTCOME_NAME_TAKEN;
    if (event->outcome == OUTCOME_UNKNOWN) {
        path_note(core, PATH_STEP_UNKNOWN);
        native_state_expect_late_command(core, native_state, core->config->command_ms);
    } else if (op->action == NATIVE_OP__ACTION__CREATE && !native_state->has_late_command &&
               !has_native(core, native_state->pass, op->want)) {
        path_note_if(core, PATH_NAME_TAKEN, event->outcome == OUTCOME_NAME_TAKEN);
        names_give_up(core, op->want);
    }
    if (planned->rescues && !is_unknown)
        native_state->rescues_from =
            core->clock->now_ms + RESCUE_PAUSE_MS * native_state->rescue_failures++;
    if (op->action == NATIVE_OP__ACTION__EVICT_JOBS)
        review_soon(core, native_state->entry);
    if (planned->is_optional && native_state->failures.count)
        return HELD__VERDICT__YES;
    op_failures_note(core, &native_state->failures, tag_of(op), event->text);
    if (!planned->for_hold && !planned->is_optional)
        op_failures_mark(core, &native_state->failures, tag_of(op), true);
    path_note_if(core, PATH_HOLD_DENIED, planned->for_hold && !is_unknown);
    native_state->pass->refused |= (!planned->for_hold || is_unknown) && !planned->is_optional &&
                                   op->action != NATIVE_OP__ACTION__ATTACH_JOB;
    native_state->pass->failed_for_good |= !planned->for_hold && event->outcome == OUTCOME_INVALID;
    if (is_unknown && !op_failures_are_persistent(&native_state->failures))
        return HELD__VERDICT__YES;
    return event->outcome == OUTCOME_INVALID ? HELD__VERDICT__NEVER : HELD__VERDICT__DENIED;
}

static void pass_end(struct core *core, struct native_state *native_state)
{
    struct pass pass = *native_state->pass;
    native_state_set_have(native_state, pb_pack(core->arena, pass.have));
    arena_destroy(pass.arena);
    native_state->pass = NULL;
    native_state->due = true;
    bool goes_on = !native_state->needs_poll && (pass.progressed || pass.outdated);
    bool tries_again = pass.refused && !goes_on &&
                       op_failures_count(core, &native_state->failures, pass.failed_for_good);
    if (goes_on)
        pass_renew(core, native_state);
    else if (tries_again || (native_state->needs_poll && !pass.refused))
        polling_refresh(core);
    if (tries_again ||
        (pass.progressed && (core->config->capabilities.chooses_names ||
                             native_state->entry->partition->native_name || pass.renamed)))
        review_soon(core, native_state->entry);
    deferred_resume(core, &native_state->entry->partition->deferred, 0);
}

void pass_on_op_done(struct core *core, struct native_state *native_state,
                     const struct event *event)
{
    struct pass *pass = native_state->pass;
    const struct planned_op *planned = &pass->plan.items[pass->next++];
    bool is_done = event->outcome == OUTCOME_DONE || event->outcome == OUTCOME_NEEDLESS;
    if (planned->op->action != NATIVE_OP__ACTION__CHECK)
        native_state->trusted_poll = core->partition->scheduler.polls + 1;
    if (planned->is_optional)
        native_state->jobs_handled_poll = core->partition->scheduler.polls;
    pass->renamed |= planned->is_needed_by_next;
    if (is_done)
        note_done(core, native_state, planned, event);
    Held__Verdict verdict =
        is_done ? HELD__VERDICT__YES : note_failure(core, native_state, planned, event);
    if (is_done || verdict != HELD__VERDICT__YES)
        note_for_claims(core, native_state, planned, verdict);
    pass->outdated |= core->config->policy->observes;
    if (pass->next < pass->plan.count && !pass->outdated && !native_state->needs_poll &&
        (is_done || !planned->is_needed_by_next))
        run_next_op(core, native_state);
    else
        pass_end(core, native_state);
}

void pass_outdate(struct native_state *native_state)
{
    if (native_state->pass)
        native_state->pass->outdated = true;
}

void pass_discard(struct native_state *native_state)
{
    if (native_state->pass)
        arena_destroy(native_state->pass->arena);
    native_state->pass = NULL;
}

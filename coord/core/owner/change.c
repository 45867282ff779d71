#include "owner/change.h"

#include "owner/amend.h"
#include "owner/gather.h"
#include "owner/harm.h"
#include "owner/history.h"
#include "owner/jury_change.h"
#include "owner/repair.h"
#include "owner/state.h"
#include "paxos/proposer.h"
#include "paxos/register.h"
#include "placement/booking.h"
#include "placement/plans.h"
#include "placement/refusal.h"
#include "plan/record.h"
#include "runtime/fanout.h"
#include "runtime/review.h"

/* The time allowed to win the ballot, or to have a write chosen. */
#define QUORUM_MS 10000
#define CHANGE_MS 60000

/* A copy of a refused request may still be on its way, and must be refused too. */
#define REFUSAL_KEPT_MS 120000

struct change {
    struct task task;
    UT_hash_handle hh; /* by token, if a client asked */
    uint64_t token;
    struct queued_write write;
    char id[ID_LENGTH_MAX + 1];
    int64_t started_at;

    struct origin origin;
    Request *request;       /* NULL for a repair */
    change_check_fn *check; /* NULL if there is nothing to check */
    Reply *jobs;            /* the reservation's jobs, as the partitions reported them */
    Reply *affected;        /* those that the change affects */
    Reply *reply;           /* a refusal, kept for copies of the request */

    struct entry *entry; /* set only for a repair */
    Expansion *expansion;

    Record *current;
    struct booking *booking;
    struct words involved; /* partitions that had a shard or were asked to hold */
    bool holding, voiding;
    bool written; /* the change was sent, so it may have been chosen */
};

static void unlink_change(void *task)
{
    struct change *change = task;
    struct core *core = change->task.core;
    proposer_leave(&change->write, !change->holding);
    if (change->token)
        HASH_DEL(core->owner->changes, change);
    if (change->entry) {
        change->entry->owner->change = NULL;
        review_end_background(core);
        review_soon(core, change->entry);
    }
}

static void finish(struct change *change, const Reply *reply)
{
    struct core *core = change->task.core;
    if (change->request)
        reply_send(core, change->origin, reply);
    if (!change->token || !reply->failure->status) {
        task_end(change);
        return;
    }
    change->reply = pb_copy(change->task.arena, reply);
    task_end_child(&change->task);
    proposer_leave(&change->write, !change->holding);
    task_wake_in(&change->task, REFUSAL_KEPT_MS, task_end);
}

static void time_out(void *task)
{
    struct change *change = task;
    finish(change,
           reply_failure(change->task.core, FAILURE__STATUS__UNKNOWN,
                         change->written ? "outcome_unknown" : "no_quorum",
                         "too few of the peers that keep %s answer, so %s. See 'resv status', and "
                         "'resv show %s' once they are back",
                         change->id,
                         change->written ? "the change may or may not have been made"
                                         : "it cannot be changed now",
                         change->id));
}

static void on_applied(void *task, const struct fanout *fanout)
{
    struct change *change = task;
    Reply *reply = reply_record(change->task.core,
                                gather_with_reports(change->task.core, change->current, fanout));
    if (change->affected) {
        PB_SHARE(reply, change->affected, jobs);
        PB_SHARE(reply, change->affected, impacts);
    }
    finish(change, reply);
}

static void involve(struct change *change, struct words partitions)
{
    for (size_t i = 0; i < partitions.count; i++)
        if (!words_have(change->involved.items, change->involved.count, partitions.items[i]))
            words_add(change->task.arena, &change->involved,
                      arena_strdup(change->task.arena, partitions.items[i]));
}

static void succeed(struct change *change)
{
    task_end_child(&change->task);
    proposer_leave(&change->write, true);
    timer_cancel(change->task.core, &change->task.timer);
    gather_applied(&change->task, change->current, change->involved, on_applied);
}

static void write_draft(struct change *change, Record *draft)
{
    struct core *core = change->task.core;
    change->holding = false;
    task_wake_in(&change->task, QUORUM_MS, time_out);
    if (!change->voiding) {
        change->written = true;
        jury_change_begin(core, draft);
    }
    proposer_write(change->write.proposer, draft, change->involved);
}

/* Voids a failed attempt by writing the record unchanged. Its holds were made for the next stamp,
 * and only a chosen record can drop them. */
static void write_old_content(struct change *change)
{
    change->voiding = true;
    /* The nodes that this gives back are no reason to try the same repair again at once. */
    if (change->entry)
        change->entry->owner->repaired_at = change->entry->owner->repair_at;
    path_note(change->task.core, PATH_CHANGE_VOIDED);
    write_draft(change, pb_copy(change->task.core->arena, change->current));
}

static Reply *affected_jobs(const struct change *change)
{
    return harm_find(change->booking, change->request, change->current, change->jobs);
}

/* A dry run shows the jobs instead, unless it is to refuse any harm. */
static Reply *refuse_for_jobs(const struct change *change)
{
    const Request *request = change->request;
    bool is_strict =
        request && request->body_case == REQUEST__BODY_ALTER && request->alter->refuses_harm;
    return request && (!request->dry_run || is_strict)
               ? harm_refuse(change->task.core, request, change->id, affected_jobs(change))
               : NULL;
}

static void add_displaced(struct core *core, const Reply *outcome, Reply *affected)
{
    PB_EACH (Impact, impact, outcome, impacts)
        PB_ADD(core->arena, affected, impacts, pb_copy(core->arena, impact));
    PB_EACH (Job, job, outcome, jobs)
        PB_ADD(core->arena, affected, jobs, pb_copy(core->arena, job));
}

static void conclude(struct change *change, Record *draft)
{
    struct core *core = change->task.core;
    if (!change->request) {
        draft = repair_complete(change->booking, change->current, draft);
    } else {
        Reply *affected = affected_jobs(change);
        if (change->booking->approval)
            refusal_note_missed(change->booking, draft);
        amend_complete(core, change->request, change->current, draft,
                       harm_describe(core, change->request, affected));
        if (spec_is_urgent(draft->spec))
            add_displaced(core, change->booking->outcome, affected);
        if (change->request->dry_run) {
            Reply *reply = reply_record(core, draft), *refusal = refuse_for_jobs(change);
            PB_SHARE(reply, affected, jobs);
            PB_SHARE(reply, affected, impacts);
            finish(change, refusal ? refusal : reply);
            return;
        }
        Reply *too_large = draft->phase == PHASE__LIVE ? amend_refuse_size(core, draft) : NULL;
        if (too_large) {
            finish(change, too_large);
            return;
        }
        change->affected = pb_copy(change->task.arena, affected);
    }
    task_end_child(&change->task);
    change->booking = NULL;
    if (draft)
        write_draft(change, draft);
    else
        task_end(change);
}

static void queue(struct change *change, struct entry *entry)
{
    task_end_child(&change->task);
    change->booking = NULL;
    task_wake_in(&change->task, QUORUM_MS, time_out);
    proposer_queue(change->task.core, entry, &change->write);
}

static void on_placed(struct change *change)
{
    struct booking *booking = change->booking;
    if (!change->write.proposer) {
        /* A repair places its slots before it starts an election, since most find nothing to
         * write. */
        if (repair_is_worthwhile(booking, change->current))
            queue(change, change->entry);
        else
            task_end(change);
        return;
    }
    Reply *refusal = refuse_for_jobs(change);
    if (refusal) {
        finish(change, refusal);
        return;
    }
    involve(change, booking_holders(booking));
    change->holding = true;
    booking_hold(booking, change->id, proposer_next_stamp(change->write.proposer),
                 JURIES_OF(change->current));
}

static void on_booking(void *task, enum booking_result result)
{
    struct change *change = task;
    if (result == BOOKING_REFUSED)
        finish(change, change->booking->outcome);
    else if (result == BOOKING_PLACED)
        on_placed(change);
    else if (result == BOOKING_HOLD_FAILED)
        write_old_content(change);
    else
        conclude(change, pb_copy(change->task.core->arena, change->booking->draft));
}

static void begin(struct change *change, const Record *current)
{
    struct core *core = change->task.core;
    Reply *refusal = NULL;
    change->current = pb_copy(change->task.arena, current);
    involve(change, record_partitions(core->arena, current));
    const Request *request = change->request;
    if (change->check)
        refusal = change->check(core, request, current);
    Record *draft = refusal   ? NULL
                    : request ? amend_draft(core, request, current, &refusal)
                              : repair_draft(core, current, change->expansion);
    if (!draft) {
        finish(change, refusal ? refusal : reply_record(core, current));
        return;
    }
    struct booking *booking = change->booking = booking_start(&change->task, draft, on_booking);
    if (change->request) {
        booking->caller = change->request->caller;
        booking->dry_run = change->request->dry_run;
        amend_add_plans(booking, change->request, current);
    } else {
        repair_add_plans(booking);
    }
    if (booking->plan_count)
        booking_plan(booking);
    else if ((refusal = refuse_for_jobs(change)))
        finish(change, refusal);
    else if (change->write.proposer || change->request)
        conclude(change, draft);
    else
        on_placed(change);
}

static void proceed(struct queued_write *write, const Record *current)
{
    struct change *change = CONTAINER_OF(write, struct change, write);
    struct core *core = change->task.core;
    bool was_voided = change->voiding;
    change->voiding = false;
    task_wake_in(&change->task, MAX(change->started_at + CHANGE_MS - core->clock->now_ms, 1),
                 time_out);
    Reply *key_refusal = change->request && change->request->body_case == REQUEST__BODY_ALTER
                             ? history_refuse_key(core, current, change->request->caller,
                                                  change->request->alter->fingerprint)
                             : NULL;
    if (!change->request && change->written) {
        task_end(change);
    } else if (key_refusal) {
        finish(change, key_refusal);
    } else if (change->request &&
               record_has_token(current, change->request->caller->history_token)) {
        path_note_if(core, PATH_CHANGE_RECOGNISED, !change->written);
        change->current = pb_copy(change->task.arena, current);
        involve(change, record_partitions(core->arena, current));
        succeed(change);
    } else if (was_voided) {
        booking_plan(change->booking);
    } else {
        change->written = false; /* A later ballot has chosen a record without it. */
        begin(change, current);
    }
}

static void interrupt(struct queued_write *write, bool for_good)
{
    struct change *change = CONTAINER_OF(write, struct change, write);
    task_end_child(&change->task);
    change->booking = NULL;
    change->holding = change->voiding = false;
    if (for_good)
        finish(change, reply_failure(change->task.core, FAILURE__STATUS__UNKNOWN, CHANGE_NOT_HERE,
                                     "%s is not here", change->id));
    else
        task_wake_in(&change->task, QUORUM_MS, time_out);
}

static struct change *start(struct core *core, const char *id)
{
    struct change *change = task_start(core, NULL, sizeof *change);
    change->task.unlink = unlink_change;
    change->write = (struct queued_write){.proceed = proceed, .interrupt = interrupt};
    change->started_at = core->clock->now_ms;
    memcpy(change->id, id, strlen(id));
    return change;
}

static void on_job_reports(void *task, const struct fanout *fanout)
{
    struct change *change = task;
    struct arena *arena = change->task.arena;
    change->jobs = PB_NEW(arena, reply);
    for (size_t i = 0; i < fanout->count; i++) {
        const JobReport *report = gather_job_report_of(&fanout->questions[i]);
        for (size_t k = 0; report && k < report->n_jobs; k++)
            PB_ADD(arena, change->jobs, jobs, pb_copy(arena, report->jobs[k]));
    }
    struct entry *entry = entry_find(change->task.core, change->id);
    if (change->request->dry_run)
        begin(change, change->current);
    else if (entry && register_chosen_bytes(entry).len)
        queue(change, entry);
    else
        interrupt(&change->write, true);
}

static void query_jobs(struct change *change, struct origin origin, const Request *request,
                       const Record *current)
{
    change->origin = origin;
    change->request = pb_copy(change->task.arena, request);
    change->current = pb_copy(change->task.arena, current);
    gather_job_reports(&change->task, change->id,
                       record_partitions(change->task.core->arena, current), on_job_reports);
}

void change_dry_run(struct core *core, struct origin origin, const Request *request,
                    const Record *current)
{
    query_jobs(start(core, current->id), origin, request, current);
}

void change_on_forward(struct core *core, const struct peer *from, const Message *message,
                       change_check_fn *check)
{
    const Request *request = message->forward->request;
    struct origin origin = {from, message->ticket};
    uint64_t token = request->caller->token;
    struct change *change;
    HASH_FIND(hh, core->owner->changes, &token, sizeof token, change);
    struct entry *entry = entry_find(core, message->id);
    const Record *current = entry ? register_chosen(core, entry) : NULL;
    if (change && change->reply) {
        reply_send(core, origin, change->reply);
    } else if (change) {
        change->origin = origin;
    } else if (message->forward->run != core->identity->run || !current) {
        reply_send(core, origin,
                   reply_failure(core, FAILURE__STATUS__UNKNOWN,
                                 current ? CHANGE_RESTARTED : CHANGE_NOT_HERE, "ask again"));
    } else {
        change = start(core, message->id);
        change->token = token;
        change->check = check;
        change->write.takes_over = true;
        HASH_ADD(hh, core->owner->changes, token, sizeof token, change);
        query_jobs(change, origin, request, current);
    }
}

void change_repair(struct core *core, struct entry *entry, const Expansion *expansion)
{
    struct change *change = owner_tasks_of(entry)->change = start(core, entry->id);
    change->entry = entry;
    change->expansion = expansion ? pb_copy(change->task.arena, expansion) : NULL;
    review_begin_background(core);
    begin(change, register_chosen(core, entry));
}

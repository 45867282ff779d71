#include "owner/harm.h"

#include "base/moment.h"
#include "plan/counts.h"
#include "plan/record.h"
#include "runtime/reply.h"

#define JOBS_SHOWN_MAX 20

/* One job, before and after the change. */
struct job_change {
    const struct booking *booking;
    const Record *current;
    JobPolicy policy;
    const Slot *before, *after; /* `after` is NULL if its shard goes away */
    uint32_t largest_job;       /* in nodes, after the change */
    Job *job;
};

JobPolicy harm_policy(const Request *request)
{
    return request->body_case == REQUEST__BODY_ALTER ? request->alter->job_policy
                                                     : request->delete_->job_policy;
}

/* The most nodes that a job can have in the slot's shard there; 0 if it will have none. */
static uint32_t room_in(const struct booking *booking, const Slot *slot, const char *partition)
{
    const Shard *shard = slot_shard(slot, partition);
    if (!slot_is_booked(booking->draft, slot) ||
        (!slot->ended && slot_ends_at_once(slot, booking->task.core->clock->now)))
        return 0;
    for (size_t i = 0; i < booking->plan_count; i++) {
        const struct slot_plan *plan = &booking->plans[i];
        if (plan->slot != slot || plan->failure_code)
            continue;
        const struct part *part = plan_part(plan, partition);
        if (!part)
            return 0;
        const struct bidder *bidder = bidders_find(booking, partition);
        uint32_t in_one_queue =
            bidder ? bidders_free(booking, plan, bidder, STRICTNESS_ONE_QUEUE) : 0;
        return MAX(in_one_queue ? MIN(part->count, in_one_queue) : part->count, 1);
    }
    return shard ? MAX(shard_largest_job(shard), 1) : 0;
}

/* Whether the job's licences were reserved for it, and no longer are. */
static bool loses_licenses(const struct job_change *job_change)
{
    const struct booking *booking = job_change->booking;
    struct arena *arena = booking->task.core->arena;
    const Job *job = job_change->job;
    const Shard *shard = slot_shard(job_change->before, job->partition);
    for (size_t i = 0; shard && i < booking->plan_count; i++) {
        const struct part *part = plan_part(&booking->plans[i], job->partition);
        if (booking->plans[i].slot == job_change->after && part_needs_hold(part))
            return !counts_cover(arena, text_or_empty(part->licenses),
                                 counts_least(arena, job->licenses, shard->licenses));
    }
    return false;
}

/* The occurrence that a queued job goes on to; NULL if there is none. */
static const Slot *successor(const struct job_change *job_change)
{
    const Record *draft = job_change->booking->draft;
    if (job_change->job->running || job_change->policy != JOB_POLICY__REFUSE ||
        !draft->spec->series->rule[0])
        return NULL;
    PB_EACH (Slot, slot, draft, slots) {
        const Slot *old = record_slot(job_change->current, slot->number);
        if (old && slot->start > job_change->before->start &&
            slot_shard(old, job_change->job->partition) &&
            room_in(job_change->booking, slot, job_change->job->partition))
            return slot;
    }
    return NULL;
}

/* The partition's offer, if the new users or accounts leave the job out. */
static const Offer *shutting_out(const struct job_change *job_change)
{
    const struct booking *booking = job_change->booking;
    const struct bidder *bidder = bidders_find(booking, job_change->job->partition);
    if (!bidder || !bidder->offer ||
        pb_equal(booking->task.core->arena, booking->draft->spec->access,
                 job_change->current->spec->access))
        return NULL;
    PB_EACH (Job, other, bidder->offer, shut_out)
        if (text_equal(other->id, job_change->job->id))
            return bidder->offer;
    return NULL;
}

static char *when(struct arena *arena, int64_t moment)
{
    return arena_printf(arena, "%s UTC", moment_short(arena, moment));
}

/* These return whether the change affects the job. */
static bool judge_running(struct arena *arena, const struct job_change *job_change)
{
    int64_t end = job_change->current->spec->access->flex ? TIME_MAX : job_change->before->end;
    if (job_change->booking->draft->spec->access->flex ||
        job_change->after->end >= MIN(end, job_change->job->end))
        return false;
    job_change->job->effect = arena_printf(arena, "is killed at %s, before its time limit",
                                           when(arena, job_change->after->end));
    return true;
}

static bool judge_waiting(struct arena *arena, const struct job_change *job_change, int64_t now)
{
    Job *job = job_change->job;
    const Slot *before = job_change->before, *after = job_change->after;
    const Shard *shard = slot_shard(before, job->partition);
    int64_t had = before->end - MAX(before->start, now), has = after->end - MAX(after->start, now);
    bool was_flexible = job_change->current->spec->access->flex;
    if (job_change->booking->draft->spec->access->flex)
        return false;
    if (job->node_count > job_change->largest_job && shard &&
        (was_flexible || job->node_count <= shard_largest_job(shard)))
        job->effect = arena_printf(arena, "can never start: it needs %u nodes, and can have %u",
                                   job->node_count, job_change->largest_job);
    else if ((has < had || was_flexible) && (!job->time_limit || job->time_limit > has))
        job->effect = arena_printf(arena, "has at most %s to run, and is killed at %s",
                                   duration_format(arena, has), when(arena, after->end));
    else if ((job->unharmed = after->start != before->start))
        job->effect = arena_printf(arena, "can start at %s", when(arena, after->start));
    return job->effect[0];
}

static bool judge(struct job_change *job_change)
{
    struct core *core = job_change->booking->task.core;
    Job *job = job_change->job;
    if (!job_change->after) {
        const Slot *next = successor(job_change);
        job->unharmed = next != NULL;
        if (next)
            job->effect = arena_printf(core->arena, "waits for the next occurrence, at %s",
                                       when(core->arena, next->start));
        return true;
    }
    const Offer *offer = shutting_out(job_change);
    if (offer && (offer->guards_jobs || job_change->policy != JOB_POLICY__REFUSE))
        return true;
    if (offer && !job->running) {
        job->effect = "can never start: its user or account is no longer admitted";
        return true;
    }
    if (job->running ? judge_running(core->arena, job_change)
                     : judge_waiting(core->arena, job_change, core->clock->now))
        return true;
    if (loses_licenses(job_change)) {
        job->effect = job->running ? "keeps licences that are no longer reserved"
                                   : "needs licences that are no longer reserved";
        return true;
    }
    job->unharmed = true;
    job->effect = "runs on, though its user or account is no longer admitted";
    return offer != NULL;
}

Reply *harm_find(const struct booking *booking, const Request *request, const Record *current,
                 const Reply *reported)
{
    struct core *core = booking->task.core;
    Reply *affected = reply_new(core);
    PB_EACH (Job, job, reported, jobs) {
        uint32_t number = record_slot_of_tag(job->native, current->id);
        struct job_change job_change = {.booking = booking,
                                        .current = current,
                                        .policy = harm_policy(request),
                                        .before = record_slot(current, number),
                                        .after = record_slot(booking->draft, number),
                                        .job = arena_memdup(core->arena, job, sizeof *job)};
        job_change.largest_job =
            job_change.after ? room_in(booking, job_change.after, job->partition) : 0;
        job_change.after = job_change.largest_job ? job_change.after : NULL;
        /* A job can outlast its occurrence by a moment. */
        bool is_left_over = !job_change.before || job_change.before->ended;
        if (is_left_over ? booking->draft->phase != PHASE__LIVE : judge(&job_change))
            PB_ADD(core->arena, affected, jobs, job_change.job);
    }
    return affected;
}

static Reply *refuse(struct core *core, const Caller *caller, const char *id, const Reply *listed,
                     const char *what, const char *cure)
{
    struct text list = {.arena = core->arena};
    size_t shown = 0;
    PB_EACH (Job, job, listed, jobs) {
        if (shown == JOBS_SHOWN_MAX ||
            (caller->sees_only_own && !text_equal(job->user, caller->user)))
            continue;
        text_addf(&list, "\n  %s@%s  %s  %s%s%s", job->id, job->partition, job->user, job->state,
                  job->effect[0] ? "  " : "", job->effect);
        shown++;
    }
    if (shown < listed->n_jobs)
        text_addf(&list, shown ? "\n  and %zu more" : "\n  %zu of other users",
                  listed->n_jobs - shown);
    Reply *refusal = reply_failure(core, FAILURE__STATUS__REFUSED, "has_jobs",
                                   "%s has %zu job%s that would %s:%s\n%s", id, listed->n_jobs,
                                   text_plural(listed->n_jobs), what, list.bytes, cure);
    PB_SHARE(refusal, listed, jobs);
    return refusal;
}

Reply *harm_refuse(struct core *core, const Request *request, const char *id, const Reply *affected)
{
    Reply *displaced = reply_new(core), *harmed = reply_new(core);
    JobPolicy policy = harm_policy(request);
    bool stuck = false;
    PB_EACH (Job, job, affected, jobs) {
        if (!job->unharmed)
            PB_ADD(core->arena, harmed, jobs, job);
        if (!job->effect[0])
            PB_ADD(core->arena, displaced, jobs, job);
        stuck |= job->stuck && !job->effect[0];
    }
    if (harmed->n_jobs > displaced->n_jobs && request->body_case == REQUEST__BODY_ALTER &&
        request->alter->refuses_harm)
        return refuse(core, request->caller, id, harmed, "be harmed",
                      "Nothing was changed. Leave out --jobs refuse to go ahead.");
    if (!displaced->n_jobs || policy == JOB_POLICY__CANCEL ||
        (policy == JOB_POLICY__DETACH && !stuck))
        return NULL;
    return refuse(core, request->caller, id, displaced,
                  displaced->n_jobs == 1 ? "lose its reservation" : "lose their reservation",
                  stuck ? "Add --jobs cancel to end them, or wait: PBS cannot take a running job "
                          "out of its reservation."
                        : "Use resv with --jobs cancel to end them, or with --jobs detach to leave "
                          "them as ordinary jobs where they are.");
}

/* All users of a reservation can read its history, so a private site only counts the jobs. */
static void describe(struct core *core, struct text *text, const char *verb, struct words jobs)
{
    if (!jobs.count)
        return;
    text_separate(text, "; ");
    if (peers_are_private(core))
        text_addf(text, "%s %zu job%s", verb, jobs.count, text_plural(jobs.count));
    else
        text_addf(text, "%s jobs %s", verb, text_join(core->arena, jobs.items, jobs.count, ","));
}

char *harm_describe(struct core *core, const Request *request, const Reply *affected)
{
    struct words displaced = {0}, harmed = {0};
    struct text text = {.arena = core->arena};
    PB_EACH (Job, job, affected, jobs)
        if (!job->unharmed)
            words_add(core->arena, job->effect[0] ? &harmed : &displaced,
                      arena_printf(core->arena, "%s@%s", job->id, job->partition));
    describe(core, &text, harm_policy(request) == JOB_POLICY__CANCEL ? "cancels" : "detaches",
             displaced);
    describe(core, &text, "harms", harmed);
    return text_string(&text);
}

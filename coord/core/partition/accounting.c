#include "partition/accounting.h"

#include <stdlib.h>

#include "base/moment.h"
#include "base/quantity.h"
#include "partition/job_runs.h"
#include "partition/polling.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"

/* How long a job may take to reach an accounting database that is up. */
#define LAG_SECONDS (10 * MINUTE)
#define READ_BACK_MAX (31 * DAY)
/* A window is halved after a failure, since it may have had too many jobs. */
#define WINDOW_MAX DAY
#define WINDOW_MIN (10 * MINUTE)

/* Between routine passes. With no accounting, Slurm forgets a job after five minutes. */
#define ACCOUNTING_PAUSE_MS 300000
#define POLLS_PAUSE_MS 60000
#define FORGETS_AFTER (5 * MINUTE)
/* Passes for requests take at most a fifth of the time, and at most one begins each second. */
#define PAUSE_FACTOR 4
#define PAUSE_MS_MIN 1000
/* Less than peers wait for a report. */
#define PATIENCE_MS 2500

#define CLOCK_ERROR_MAX 15
#define JOBS_PER_STEP 500
#define EXPIRY_CHECKS_PER_POLL 50

/* Jobs' times are by the host's clock, and charges by this peer's time. */
static bool clocks_agree(const struct core *core)
{
    return llabs(core->clock->host - core->clock->now) <= CLOCK_ERROR_MAX &&
           core->clock->passed == core->clock->now;
}

/* From when on jobs may have ended that are not counted yet; NEVER if none can have. */
static int64_t unsettled_since(struct core *core)
{
    const struct accounting *accounting = &core->partition->accounting;
    if (core->config->calendar_only)
        return NEVER;
    int64_t floor = MAX(accounting->settled, core->clock->now - READ_BACK_MAX), since = NEVER;
    struct occupants claims = occupancy_claims_since(core, floor);
    for (size_t i = 0; i < claims.count; i++)
        since = MIN(since, claims.items[i]->start);
    /* A job may outlast its reservation. */
    if (accounting->last_run_at >= floor)
        since = since == NEVER ? floor : MIN(since, accounting->last_run_at);
    return since == NEVER ? NEVER : MIN(MAX(since, floor), core->clock->now);
}

static void read_window(struct core *core, int64_t start)
{
    struct accounting *accounting = &core->partition->accounting;
    JobHistory question = JOB_HISTORY__INIT;
    question.start = start;
    question.end = accounting->window_end = MIN(start + accounting->window, core->clock->now + 1);
    core->partition->scheduler.calls++;
    outbox_add_now(
        core, (struct effect){EFFECT_JOB_HISTORY, "", .bytes = pb_pack(core->arena, &question)});
}

static void on_pause_over(struct core *core, struct timer *timer);

static void read_soon(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    accounting->is_wanted = true;
    if (!accounting->is_reading)
        timer_set(core, &accounting->timer, MAX(accounting->pause_until - core->clock->now_ms, 0),
                  on_pause_over);
}

static void on_patience_over(struct core *core, struct timer *timer)
{
    (void)timer;
    core->partition->accounting.is_late = true;
    deferred_resume(core, &core->partition->accounting.deferred, UINT64_MAX);
}

/* Messages that are left came after the pass had begun, so their patience counts from then. */
static void resume_waiting(struct core *core, uint64_t pass)
{
    struct accounting *accounting = &core->partition->accounting;
    deferred_resume(core, &accounting->deferred, pass);
    timer_cancel(core, &accounting->patience);
    if (accounting->deferred)
        timer_set(core, &accounting->patience,
                  MAX(accounting->pass_began_ms + PATIENCE_MS - core->clock->now_ms, 0),
                  on_patience_over);
}

static void on_pause_over(struct core *core, struct timer *timer)
{
    (void)timer;
    struct accounting *accounting = &core->partition->accounting;
    int64_t since = unsettled_since(core);
    accounting->is_wanted = false;
    accounting->routine_at = core->clock->now_ms + POLLS_PAUSE_MS;
    if (since == NEVER || !clocks_agree(core)) {
        accounting->is_late = false;
        resume_waiting(core, UINT64_MAX);
        return;
    }
    accounting->is_reading = true;
    accounting->passes++;
    accounting->pass_began_ms = core->clock->now_ms;
    accounting->pass_began_at = core->clock->now;
    read_window(core, since);
}

static void end_pass(struct core *core, uint64_t served)
{
    struct accounting *accounting = &core->partition->accounting;
    int64_t now_ms = core->clock->now_ms, took_ms = now_ms - accounting->pass_began_ms;
    accounting->is_reading = accounting->is_late = false;
    accounting->pause_until =
        MAX(accounting->pass_began_ms + PAUSE_MS_MIN,
            now_ms +
                (accounting->error.text[0] ? 0 : MIN(PAUSE_FACTOR * took_ms, ACCOUNTING_PAUSE_MS)));
    accounting->routine_at =
        now_ms + (accounting->has_accounting ? ACCOUNTING_PAUSE_MS : POLLS_PAUSE_MS);
    resume_waiting(core, served);
    if (accounting->is_wanted)
        read_soon(core);
}

static void save(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    StoredAccounting stored = STORED_ACCOUNTING__INIT;
    stored.settled = accounting->settled;
    stored.read_until = accounting->read_until;
    stored.gaps = accounting->gaps;
    stored.n_gaps = 2 * accounting->gap_count;
    persist_item(core, ACCOUNTING_KEY, "", &stored, LAZY);
}

/* When there are too many, the last one grows. */
static void note_gap(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    int64_t start = MAX(unsettled_since(core), accounting->read_until),
            end = accounting->pass_began_at - FORGETS_AFTER;
    if (accounting->has_accounting || start >= end || !occupancy_claims_since(core, start).count)
        return;
    if (accounting->gap_count < ACCOUNTING_GAPS_MAX)
        accounting->gaps[2 * accounting->gap_count++] = start;
    accounting->gaps[2 * accounting->gap_count - 1] = end;
}

int64_t accounting_first_gap(const struct core *core, int64_t start, int64_t end)
{
    const struct accounting *accounting = &core->partition->accounting;
    for (const int64_t *gap = accounting->gaps; gap < accounting->gaps + 2 * accounting->gap_count;
         gap += 2)
        if (gap[0] < end && gap[1] > start)
            return gap[0];
    return NEVER;
}

static void settle(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    if (accounting->pass_began_at - accounting->next_settled < LAG_SECONDS)
        return;
    accounting->settled = MAX(accounting->settled, accounting->next_settled - CLOCK_ERROR_MAX);
    accounting->next_settled = accounting->pass_began_at;
}

static void end_window(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    arena_reset(accounting->arena);
    accounting->history = NULL;
    accounting->window = MIN(2 * accounting->window, WINDOW_MAX);
    if (accounting->window_end <= accounting->pass_began_at) {
        read_window(core, accounting->window_end);
        return;
    }
    if (accounting->error.text[0])
        outbox_log(core, LOG_LEVEL_INFO, "the scheduler's history of jobs can be read again");
    accounting->error.text[0] = '\0';
    note_gap(core);
    accounting->read_until = accounting->pass_began_at;
    settle(core);
    save(core);
    end_pass(core, accounting->passes);
}

static void take_some_jobs(struct core *core, struct timer *timer)
{
    struct accounting *accounting = &core->partition->accounting;
    const JobHistory *history = accounting->history;
    size_t end = MIN(history->n_jobs, accounting->jobs_taken + JOBS_PER_STEP);
    int64_t first_start = NEVER;
    for (size_t i = accounting->jobs_taken; i < end; i++)
        first_start = MIN(first_start, history->jobs[i]->start);
    struct occupants claims = occupancy_claims_since(core, first_start);
    while (accounting->jobs_taken < end) {
        job_runs_take_ended(core, history->jobs[accounting->jobs_taken++], claims,
                            history->is_accounting);
        if (step_is_spent(core))
            break;
    }
    if (accounting->jobs_taken < history->n_jobs)
        timer_set(core, timer, 1, take_some_jobs);
    else
        end_window(core);
}

void accounting_on_history(struct core *core, const JobHistory *history, const char *why)
{
    struct accounting *accounting = &core->partition->accounting;
    INVARIANT(accounting->is_reading);
    if (history) {
        accounting->history = pb_copy(accounting->arena, history);
        accounting->jobs_taken = 0;
        take_some_jobs(core, &accounting->timer);
        return;
    }
    if (!accounting->error.text[0])
        outbox_log(core, LOG_LEVEL_WARNING, "cannot read the scheduler's history of jobs: %s", why);
    error_set(&accounting->error, "its scheduler's history of jobs cannot be read: %s", why);
    accounting->window = MAX(accounting->window / 2, WINDOW_MIN);
    end_pass(core, UINT64_MAX);
}

/* A reservation's jobs are kept for as long as its record, and until they are settled. */
static bool has_expired(struct core *core, const struct occupancy *occupancy)
{
    const struct entry *entry = entry_find(core, occupancy->id);
    return !(entry && (entry->partition->claims || !entry->partition->is_final)) &&
           occupancy->last_at + core->config->history < core->clock->now &&
           occupancy->last_at < core->partition->accounting.settled;
}

static void expire_some(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    for (size_t left = MIN(HASH_COUNT(accounting->occupancies), EXPIRY_CHECKS_PER_POLL); left;
         left--) {
        struct occupancy *next = LIST_FIRST(struct occupancy, &accounting->expiry_turns, in_turn);
        list_append(&accounting->expiry_turns, &next->in_turn);
        if (!has_expired(core, next))
            continue;
        if (!job_runs_forget(core, next))
            break;
        occupancy_remove(core, next);
    }
    job_runs_trim(core);
}

void accounting_on_poll(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    if (core->config->calendar_only || !clocks_agree(core))
        return;
    job_runs_on_poll(core);
    expire_some(core);
    if (core->clock->now_ms >= accounting->routine_at && !accounting->is_reading)
        read_soon(core);
}

bool accounting_defer(struct core *core, const struct peer *from, const Message *message,
                      handler_fn *resume)
{
    struct accounting *accounting = &core->partition->accounting;
    if (deferred_has(accounting->deferred, from, message))
        return true;
    if (!core->partition->scheduler.seen || unsettled_since(core) == NEVER)
        return false;
    read_soon(core);
    if (accounting->is_late)
        return false;
    deferred_add(core, &accounting->deferred, from, message, accounting->passes + 1, resume);
    if (!timer_is_set(&accounting->patience))
        timer_set(core, &accounting->patience, PATIENCE_MS, on_patience_over);
    return true;
}

UsageSource accounting_source(const struct core *core)
{
    return core->config->calendar_only                  ? USAGE_SOURCE__NO_SOURCE
           : core->partition->accounting.has_accounting ? USAGE_SOURCE__ACCOUNTING
                                                        : USAGE_SOURCE__POLLS;
}

char *accounting_trouble(struct core *core, int64_t *since)
{
    const struct accounting *accounting = &core->partition->accounting;
    *since = unsettled_since(core);
    if (*since == NEVER)
        return "";
    if (accounting->error.text[0])
        return arena_strdup(core->arena, accounting->error.text);
    if (!clocks_agree(core))
        return "its clock is in doubt";
    if (polling_trouble(core)[0] || !core->partition->scheduler.seen)
        return polling_trouble(core)[0] ? polling_trouble(core)
                                        : "it has yet to poll its scheduler";
    if (!accounting->is_late)
        return "";
    return arena_printf(core->arena,
                        "its scheduler's history of jobs is slow, and was read up to %s UTC",
                        moment_short(core->arena, MAX(accounting->read_until, *since)));
}

void accounting_create(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    accounting->past_claims = calendar_create();
    accounting->arena = arena_create();
    accounting->window = WINDOW_MAX;
}

bool accounting_load(struct core *core, const char *name, Bytes value)
{
    struct accounting *accounting = &core->partition->accounting;
    const StoredAccounting *stored = PB_UNPACK(core->arena, stored_accounting, value);
    if (!stored || name[0] || stored->n_gaps > COUNT_OF(accounting->gaps))
        return false;
    accounting->settled = stored->settled;
    accounting->read_until = stored->read_until;
    accounting->gap_count = stored->n_gaps / 2;
    for (size_t i = 0; i < stored->n_gaps; i++)
        accounting->gaps[i] = stored->gaps[i];
    return true;
}

void accounting_destroy(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    job_runs_destroy(core);
    LIST_EACH (struct occupancy, occupancy, &accounting->expiry_turns, in_turn)
        occupancy_destroy(core, occupancy);
    timer_cancel(core, &accounting->timer);
    timer_cancel(core, &accounting->patience);
    deferred_discard(&accounting->deferred);
    calendar_destroy(accounting->past_claims);
    arena_destroy(accounting->arena);
}

#include "sim/job_history.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/id.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "sim/ledger.h"
#include "sim/outsiders.h"
#include "sim/requests.h"
#include "sim/scheduler.h"
#include "sim/story.h"

#define LAG_MS_MAX 4000
#define SHORT_JOBS_MAX 20
/* The accounting gives each run an account of its own, and polls give none. */
#define ACCOUNT_PREFIX "run"

struct past_run {
    nodemask nodes;
    int64_t start, end; /* while it runs, `end` is when it was last seen */
    int64_t visible_at; /* in the accounting; 0 while it runs */
    char native[64];
    bool was_in_native;
    bool must_count; /* it began in a claim that was committed on the disk */
};

static bool chance(struct job_history *history, int thousandths)
{
    return history->has_faults && random_between(&history->random, 0, 999) < thousandths;
}

static bool is_claimed(const struct host *host, const struct native *native, nodemask nodes,
                       int64_t at)
{
    char id[ID_LENGTH_MAX + 1];
    if (!native || native->foreign || native->maintenance || !id_of_native(native->tag, id))
        return false;
    struct checker *checker = host->world->checker;
    struct tracked_id *tracked = ledger_track(checker, id);
    const struct replica *replica = ledger_replica(checker, tracked, (struct host *)host);
    /* The disk keeps a claim for a moment after its reservation has given it up, and the ledger
     * does not know of a deletion that waits for the disk. */
    if (host->unsynced.data)
        return false;
    bool is_booked = false;
    for (size_t i = 0;
         tracked->newest && tracked->newest->phase == PHASE__LIVE && i < tracked->newest->n_slots;
         i++) {
        const Slot *slot = tracked->newest->slots[i];
        PB_EACH (Shard, shard, slot, shards)
            is_booked |=
                slot->start <= at && at < slot->end && (host_mask(host, shard->nodes) & nodes);
    }
    for (size_t i = 0; is_booked && i < replica->claims.count; i++) {
        const struct kept_claim *claim = &replica->claims.items[i];
        if (claim->committed && (claim->nodes & nodes) && claim->start <= at && at < claim->end)
            return true;
    }
    return false;
}

static struct past_run *add_run(struct scheduler *scheduler, nodemask nodes, const char *key)
{
    struct job_history *history = &scheduler->history;
    int64_t now = host_now(scheduler->host);
    struct past_run run = {nodes, now, now, .was_in_native = key[0] != '\0'};
    snprintf(run.native, sizeof run.native, "%s", key);
    /* A job in a share counts for less than its node. */
    run.must_count = key[0] && !scheduler->host->world->shares && !history->is_clock_doubted &&
                     is_claimed(scheduler->host, scheduler_find_key(scheduler, key), nodes, now);
    ARENA_PUSH(scheduler->host->world->arena, history->runs, history->count, run);
    TRACE(scheduler->host->world, scheduler->host, "begins run %zu in %s", history->count, key);
    return &history->runs[history->count - 1];
}

static void end_run(struct scheduler *scheduler, struct past_run *run)
{
    struct job_history *history = &scheduler->history;
    run->visible_at = scheduler->host->world->now_ms + history->lag_ms +
                      (chance(history, 300) ? random_between(&history->random, 1, LAG_MS_MAX) : 0);
}

void job_history_note_clock(const struct host *host)
{
    struct job_history *history = &host->scheduler->history;
    history->clock_was_off |= host->step_ms || host->world->correction_ms;
    history->clock_went_back |= host->skew_ms < history->skew_ms;
    history->skew_ms = host->skew_ms;
}

void job_history_note_start(struct scheduler *scheduler, struct job *job)
{
    add_run(scheduler, job->nodes, job->native);
    job->run = scheduler->history.count;
}

static const struct job *job_of(const struct scheduler *scheduler, size_t index)
{
    for (const struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        if (job->run == index + 1)
            return job;
    return NULL;
}

/* It is taken to last one second, and no poll ever shows it. */
static void run_short_job(struct scheduler *scheduler)
{
    const struct host *host = scheduler->host;
    for (size_t i = 0; i < scheduler->natives.count; i++) {
        const struct native *native = &scheduler->natives.items[i];
        if (native->foreign || !native->users[0] || native->start > host_now(host) ||
            native->end <= host_now(host) || !native->nodes ||
            scheduler->history.count >= SHORT_JOBS_MAX || !chance(&scheduler->history, 300))
            continue;
        struct past_run *run =
            add_run(scheduler, native->nodes & -native->nodes, native_key(host, native));
        run->end++;
        end_run(scheduler, run);
        run->visible_at += 1000;
    }
}

void job_history_advance(struct scheduler *scheduler)
{
    struct job_history *history = &scheduler->history;
    int64_t now = host_now(scheduler->host);
    for (size_t i = 0; i < history->count; i++) {
        struct past_run *run = &history->runs[i];
        const struct job *job = run->visible_at ? NULL : job_of(scheduler, i);

        run->end = job ? MAX(run->end, MIN(job->end, now)) : run->end;
        if (job && job->native[0] && !run->was_in_native)
            memcpy(run->native, job->native, sizeof run->native);
        run->was_in_native |= job && job->native[0];
        if (!run->visible_at && (!job || job->end <= now))
            end_run(scheduler, run);
    }
    run_short_job(scheduler);
}

void job_history_describe(const struct scheduler *scheduler, const struct job *job, Job *item)
{
    if (!job->run)
        return;
    item->number = arena_printf(scheduler->host->world->scratch, "%zu", job->run);
    item->start = scheduler->history.runs[job->run - 1].start;
}

static void on_answered(struct world *world, struct host *host, const void *data, size_t size)
{
    const JobHistory *history =
        size ? PB_UNPACK(world->scratch, job_history, ((Bytes){size, (uint8_t *)data})) : NULL;
    host_step(host, (struct event){EVENT_JOB_HISTORY, .job_history = history,
                                   .text = "the database is down"});
}

static Job *as_job(struct scheduler *scheduler, size_t index)
{
    struct arena *arena = scheduler->host->world->scratch;
    struct past_run *run = &scheduler->history.runs[index];
    Job *job = PB_NEW(arena, job);
    job->id = job->number = arena_printf(arena, "%zu", index + 1);
    job->user = "ana";
    job->account = arena_printf(arena, ACCOUNT_PREFIX "%zu", index);
    job->has_ended = true;
    job->start = run->start;
    job->end = run->end;
    job->elapsed = run->end - run->start;
    job->nodes = host_nodes(arena, scheduler->host, run->nodes);
    job->node_count = (uint32_t)__builtin_popcountll(run->nodes);
    job->native = scheduler->host->is_like_pbs || index % 4 == 3 ? "" : run->native;
    return job;
}

void job_history_read(struct scheduler *scheduler, const JobHistory *question)
{
    struct job_history *history = &scheduler->history;
    struct world *world = scheduler->host->world;
    JobHistory *answer = pb_copy(world->scratch, question);
    history->reads++;
    job_history_advance(scheduler);
    answer->is_accounting = true;
    for (size_t i = 0; i < history->count; i++) {
        const struct past_run *run = &history->runs[i];
        if (run->was_in_native && run->visible_at && run->visible_at <= world->now_ms &&
            run->end >= question->start && run->start <= question->end)
            PB_ADD(world->scratch, answer, jobs, as_job(scheduler, i));
    }
    bool fails = history->down_until > world->now_ms || chance(history, 200);
    Bytes bytes = fails ? (Bytes){0} : pb_pack(world->scratch, answer);
    world_schedule_for_core(
        scheduler->host, random_between(&history->random, 1, chance(history, 200) ? LAG_MS_MAX : 8),
        on_answered, bytes.data, bytes.len);
}

static const Reply *ask_for_usage(struct world *world, struct host *host)
{
    Request *request = request_read(world, REQUEST__BODY_USAGE, "");
    request->usage = PB_NEW(world->arena, usage_query);
    request->usage->end = TIME_MAX;
    request->usage->detail = USAGE_QUERY__DETAIL__ACCOUNTS;
    return finish(world, host_call(host, request));
}

static uint64_t use_of(const Reply *reply, const struct host *host, const char *account)
{
    uint64_t used = 0;
    PB_EACH (UsageRow, row, reply, usage)
        if (text_equal(row->partition, host->name) && text_equal(row->accounts, account))
            used += row->used_node_seconds;
    return used;
}

static bool has_trouble(const Reply *reply, const struct host *host)
{
    PB_EACH (UsageRow, row, reply, usage)
        if (row->trouble[0] && text_equal(row->partition, host->name))
            return true;
    return reply->failure->status || words_have(reply->silent, reply->n_silent, host->name);
}

static void check_host(struct world *world, struct host *host)
{
    const struct job_history *history = &host->scheduler->history;
    const Reply *reply = ask_for_usage(world, host);
    /* A lost disk takes its charges with it. If the clock was set back, a job may seem to lie
     * outside its reservation. */
    bool is_whole =
        !world->checker->disk_was_lost && !history->clock_went_back && !has_trouble(reply, host);
    for (size_t i = 0; i < history->count; i++) {
        const struct past_run *run = &history->runs[i];
        uint64_t used = use_of(reply, host, arena_printf(world->scratch, ACCOUNT_PREFIX "%zu", i)),
                 truth =
                     (uint64_t)(run->end - run->start) * (uint64_t)__builtin_popcountll(run->nodes);
        if (used > truth || (is_whole && run->must_count && used < truth))
            world_violate(world, "%s counts %d node-seconds for run %zu in %s, which used %d",
                          host->name, (int)used, i + 1, run->native, (int)truth);
    }
    if (is_whole && use_of(reply, host, ""))
        world_violate(world,
                      "%s still counts what polls showed of a job, beside the accounting's figure",
                      host->name);
}

static bool can_be_checked(const struct host *host)
{
    const struct job_history *history = &host->scheduler->history;
    return history->count && !history->clock_was_off && host->core && !host->retired;
}

void job_history_check(struct world *world)
{
    bool has_runs = false;
    for (struct host *host = world->hosts; host < world->hosts + world->host_count; host++) {
        host->scheduler->history.has_faults = false;
        job_history_advance(host->scheduler);
        has_runs |= can_be_checked(host);
    }
    /* Late jobs arrive, and the pause after a slow read passes. */
    world_run_for(world, has_runs ? 6 * LAG_MS_MAX : 0);
    for (struct host *host = world->hosts; host < world->hosts + world->host_count; host++)
        if (can_be_checked(host) && !world->violation[0])
            check_host(world, host);
}

static void run_job(struct world *world, int64_t seconds)
{
    struct scheduler *scheduler = world->hosts[ALPHA].scheduler;
    size_t before = scheduler->history.count;
    for (int i = 0; i < 100 && scheduler->history.count == before; i++)
        outsiders_start_job(scheduler, seconds);
    EXPECT(world, scheduler->history.count > before && scheduler->history.runs[before].must_count);
}

void use_is_counted_once_through_crashes_and_late_accounting(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    struct job_history *history = &alpha->scheduler->history;
    EXPECT(world, succeeds(world, ALPHA, request_create(world, alpha->node_count, 0, 5000)));
    world_run_for(world, 2000);
    run_job(world, 100);
    world_run_for(world, 70000);
    host_crash(alpha, false);
    run_job(world, 5);
    world_run_for(world, 60000);
    host_start(alpha);
    /* It reads the accounting at once, and crashes before it has written what it found. */
    for (uint64_t reads = history->reads; history->reads == reads && !world->violation[0];)
        world_run_for(world, 1);
    world_run_for(world, 10);
    host_crash(alpha, false);
    host_start(alpha);
    world_run_for(world, 1000000);

    /* The database is down for long, and gets the jobs of that time only after it is back. */
    history->down_until = world->now_ms + 4500000;
    history->lag_ms = 4700000;
    run_job(world, 30);
    world_run_for(world, 60000);
    EXPECT(world, has_trouble(ask_for_usage(world, alpha), alpha));
    world_run_for(world, 4450000);
    EXPECT(world, !has_trouble(ask_for_usage(world, alpha), alpha));
    world_run_for(world, 3000000);
    job_history_check(world);
    EXPECT(world, use_of(ask_for_usage(world, alpha), alpha, ACCOUNT_PREFIX "2") == 30);
    for (const struct disk_item *item = alpha->disk; item; item = item->hh.next)
        EXPECT(world, !text_starts(item->key, "8run/") && !text_starts(item->key, "8occupancy/"));
}

void an_idle_partition_does_not_read_the_accounting(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 1, 1000, 100)));
    world_run_for(world, 900000);
    ask_for_usage(world, alpha);
    EXPECT(world, alpha->scheduler->history.reads == 0);
    world_run_for(world, 2100000);
    uint64_t reads = alpha->scheduler->history.reads;
    EXPECT(world, reads > 0 && reads < 10);
    world_run_for(world, 1000000);
    ask_for_usage(world, alpha);
    EXPECT(world, alpha->scheduler->history.reads == reads);
}

void a_long_outage_shows_where_there_is_no_accounting(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    alpha->scheduler->history.forgets = true;
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 1, 0, 5000)));
    static const int64_t outages_ms[] = {100000, 600000, 1000};
    for (size_t i = 0; i < COUNT_OF(outages_ms); i++) {
        world_run_for(world, 200000);
        host_crash(alpha, true);
        world_run_for(world, outages_ms[i]);
        host_start(alpha);
        world_run_for(world, 60000);
        EXPECT(world, has_trouble(ask_for_usage(world, alpha), alpha) == (i > 0));
    }
}

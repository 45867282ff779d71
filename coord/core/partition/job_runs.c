#include "partition/job_runs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "partition/inventory.h"
#include "runtime/persist.h"

#define RUNS_KEPT_MAX 100000
/* That one call closes or forgets. The rest wait for the next poll. */
#define RUNS_AT_ONCE_MAX 1000
#define NUMBER_LENGTH_MAX 100
/* How often a job that runs is written. With no accounting, a crash may lose this much of it. */
#define SAVE_SECONDS 60

struct job_run {
    struct job_run *next; /* of the same job */
    struct runs_of_job *of_job;
    struct occupancy *occupancy;
    struct link of_occupancy;
    struct link of_kind; /* in the open runs, or in the charged ones */
    uint64_t seen_poll;
    int64_t start, end; /* until it has ended, `end` is when it was last seen */
    int64_t counted_from, counted_seconds;
    uint32_t node_count;
    uint64_t weight; /* what it counts as, as in plan/amount.h */
    bool has_ended, is_charged, is_accounted;
    char *id, *user, *account, *nodes, *state; /* on the heap, or NULL */
};

/* A job that is requeued or resized has several. */
struct runs_of_job {
    UT_hash_handle hh;
    struct job_run *first;
    char number[];
};

static struct job_run *first_of_job(struct core *core, const char *number)
{
    struct runs_of_job *of_job;
    HASH_FIND_STR(core->partition->accounting.jobs, number, of_job);
    return of_job ? of_job->first : NULL;
}

static void describe(struct job_run *run, const Job *job)
{
    const struct occupancy *occupancy = run->occupancy;
    run->node_count = job->node_count;
    run->weight = occupancy->has_no_nodes ? 0
                  : occupancy->cpu_weight ? MAX(job->cpus, job->node_count) * occupancy->cpu_weight
                                          : job->node_count * NODE_WEIGHT;
    text_keep(&run->id, job->id);
    text_keep(&run->user, job->user);
    text_keep(&run->account, job->account);
    text_keep(&run->nodes, job->nodes);
    text_keep(&run->state, job->has_ended ? job->state : "ended");
}

static struct job_run *add(struct core *core, struct occupancy *occupancy, const Job *job)
{
    struct accounting *accounting = &core->partition->accounting;
    struct job_run *run = must_alloc(sizeof *run), *other = first_of_job(core, job->number);
    struct runs_of_job *of_job = other ? other->of_job : NULL;
    if (!of_job) {
        of_job = must_alloc(sizeof *of_job + strlen(job->number) + 1);
        memcpy(of_job->number, job->number, strlen(job->number));
        HASH_ADD_STR(accounting->jobs, number, of_job);
    }
    *run = (struct job_run){other, of_job, occupancy, .start = job->start};
    run->end = run->counted_from = MAX(job->start, occupancy->since);
    of_job->first = run;
    describe(run, job);
    list_append(&occupancy->runs, &run->of_occupancy);
    list_append(&accounting->open_runs, &run->of_kind);
    accounting->run_count++;
    return run;
}

static void destroy(struct core *core, struct job_run *run)
{
    struct job_run **place = &run->of_job->first;
    while (*place != run)
        place = &(*place)->next;
    *place = run->next;
    if (!run->of_job->first) {
        HASH_DEL(core->partition->accounting.jobs, run->of_job);
        free(run->of_job);
    }
    link_remove(&run->of_occupancy);
    link_remove(&run->of_kind);
    core->partition->accounting.run_count--;
    char *texts[] = {run->id, run->user, run->account, run->nodes, run->state};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    free(run);
}

static Job *as_job(struct arena *arena, const struct job_run *run)
{
    Job *job = PB_NEW(arena, job);
    job->id = text_or_empty(run->id);
    job->number = run->of_job->number;
    job->user = text_or_empty(run->user);
    job->account = text_or_empty(run->account);
    job->nodes = text_or_empty(run->nodes);
    job->state = text_or_empty(run->state);
    job->node_count = run->node_count;
    job->start = run->start;
    job->end = run->end;
    job->elapsed = run->counted_seconds;
    job->has_ended = run->has_ended;
    job->weight = run->weight;
    return job;
}

/* The keys sort by start, so that the oldest runs are loaded first. */
static void store(struct core *core, const struct job_run *run, const void *message)
{
    persist_item(core, RUN_PREFIX,
                 arena_printf(core->arena, "%012" PRId64 "/%s", run->start, run->of_job->number),
                 message, LAZY);
}

static void save(struct core *core, const struct job_run *run)
{
    StoredRun stored = STORED_RUN__INIT;
    stored.reservation = run->occupancy->id;
    stored.job = as_job(core->arena, run);
    stored.counted_from = run->counted_from;
    stored.counted_seconds = run->counted_seconds;
    stored.is_charged = run->is_charged;
    stored.is_accounted = run->is_accounted;
    store(core, run, &stored);
}

static void forget(struct core *core, struct job_run *run)
{
    store(core, run, PB_NEW(core->arena, empty));
    destroy(core, run);
}

static struct charge charge_of(const struct job_run *run)
{
    return (struct charge){run->is_accounted ? CHARGE_ACCOUNTED : CHARGE_POLLED,
                           run->occupancy->id,
                           text_or_empty(run->occupancy->name),
                           text_or_empty(run->occupancy->creator),
                           text_or_empty(run->user),
                           text_or_empty(run->account),
                           run->weight,
                           .start = run->counted_from,
                           .end = run->counted_from + run->counted_seconds};
}

static uint64_t use_of(struct charge charge)
{
    return weight_seconds(charge.weight, charge.end - charge.start);
}

static void note_end(struct core *core, const struct job_run *run)
{
    struct accounting *accounting = &core->partition->accounting;
    run->occupancy->last_at = MAX(run->occupancy->last_at, run->end);
    accounting->last_run_at = MAX(accounting->last_run_at, run->end);
}

static void close_run(struct core *core, struct job_run *run)
{
    struct charge charge = charge_of(run);
    totals_charge(core, &charge);
    run->is_charged = true;
    run->occupancy->used_node_seconds += use_of(charge);
    list_append(&core->partition->accounting.charged_runs, &run->of_kind);
    list_append(&run->occupancy->runs, &run->of_occupancy);
    note_end(core, run);
    save(core, run);
    occupancy_save(core, run->occupancy);
}

/* The caller saves or forgets the run. */
static void reopen(struct core *core, struct job_run *run)
{
    if (!run->is_charged)
        return;
    struct charge charge = charge_of(run);
    totals_refund(core, &charge);
    run->is_charged = false;
    run->occupancy->used_node_seconds -= MIN(run->occupancy->used_node_seconds, use_of(charge));
    list_append(&core->partition->accounting.open_runs, &run->of_kind);
    occupancy_save(core, run->occupancy);
}

static bool is_usable(const Job *job, int64_t now)
{
    return job->start && job->start <= now && job->number[0] &&
           strlen(job->number) <= NUMBER_LENGTH_MAX;
}

/* Whether the run is the job's. The history and the polls may give different starts for one run,
 * if its nodes had to boot. */
static bool is_same_run(const struct job_run *run, const Job *job)
{
    if (run->start == job->start || run->has_ended == job->has_ended)
        return run->start == job->start;
    return job->has_ended ? job->start < run->start && run->start < job->end
                          : run->start < job->start && job->start < run->end;
}

static struct job_run *find(struct core *core, const Job *job)
{
    struct job_run *run = first_of_job(core, job->number);
    while (run && !is_same_run(run, job))
        run = run->next;
    return run;
}

static void take_running(struct core *core, const struct entry *entry, const Job *job, int64_t now)
{
    struct job_run *run = find(core, job);
    /* Once the claims are gone, the name may be another reservation's. The history tells. */
    if (run ? run->has_ended : job->is_paused || !entry->partition->claims)
        return;
    bool is_due = !run || run->is_charged || run->end / SAVE_SECONDS != now / SAVE_SECONDS;
    run = run ? run : add(core, occupancy_of(core, entry), job);
    reopen(core, run);
    run->counted_seconds += job->is_paused ? 0 : MAX(now - run->end, 0);
    run->end = MAX(run->end, now);
    run->seen_poll = core->partition->scheduler.polls;
    note_end(core, run);
    if (is_due)
        save(core, run);
}

void job_runs_on_poll(struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    int64_t began_at =
        (core->clock->wall_ms - (core->clock->now_ms - scheduler->seen_as_of)) / 1000;
    for (const struct natives_by_id *named = scheduler->natives_by_id; named;
         named = named->hh.next) {
        const struct entry *entry = named->inventory->n_jobs && inventory_is_ours(core, named)
                                        ? entry_find(core, named->id)
                                        : NULL;
        if (!entry || entry->partition->kind == KIND__MAINTENANCE)
            continue;
        PB_EACH (Job, job, named->inventory, jobs)
            if (job->running && is_usable(job, core->clock->now))
                take_running(core, entry, job, began_at);
    }
    size_t closed = 0;
    LIST_EACH (struct job_run, run, &core->partition->accounting.open_runs, of_kind)
        if (run->seen_poll != scheduler->polls && closed++ < RUNS_AT_ONCE_MAX)
            close_run(core, run);
}

void job_runs_take_ended(struct core *core, const Job *job, struct occupants claims,
                         bool is_accounted)
{
    /* If the host's clock is a little ahead, a later pass takes the job. */
    if (!is_usable(job, core->clock->now) || job->end > core->clock->now)
        return;
    struct job_run *polled = find(core, job);
    /* An old run that is unknown may have been counted, and then forgotten. */
    if (polled ? polled->has_ended : job->end < core->partition->accounting.settled)
        return;
    struct occupancy *occupancy = polled ? polled->occupancy : occupancy_of_job(core, claims, job);
    if (!occupancy)
        return;
    path_note_if(core, PATH_JOB_FOUND_LATE, !polled);
    /* The reservation's share may have changed since. */
    bool keeps_weight = polled && polled->node_count == job->node_count;
    uint64_t weight = polled ? polled->weight : 0;
    if (polled) {
        reopen(core, polled);
        forget(core, polled);
    }
    struct job_run *run = add(core, occupancy, job);
    run->weight = keeps_weight ? weight : run->weight;
    run->has_ended = true;
    run->is_accounted = is_accounted;
    run->end = MAX(job->end, job->start);
    run->counted_seconds =
        MAX(MIN(job->start + job->elapsed, core->clock->now) - run->counted_from, 0);
    close_run(core, run);
}

/* While the scheduler answers, a job of the last poll is taken to run still. */
static struct charge open_charge(const struct core *core, const struct job_run *run)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    struct charge charge = charge_of(run);
    if (scheduler->seen && !scheduler->error.text[0] && run->seen_poll == scheduler->seen_poll &&
        charge.end == run->end)
        charge.end = MAX(charge.end, core->clock->now);
    return charge;
}

void job_runs_tally_open(struct core *core, struct tally *tally)
{
    LIST_EACH (struct job_run, run, &core->partition->accounting.open_runs, of_kind) {
        struct charge charge = open_charge(core, run);
        tally_add(tally, &charge);
    }
}

uint64_t job_runs_open_use(struct core *core, const struct occupancy *occupancy)
{
    uint64_t use = 0;
    LIST_EACH (struct job_run, run, &core->partition->accounting.open_runs, of_kind)
        use += run->occupancy == occupancy ? use_of(open_charge(core, run)) : 0;
    return use;
}

void job_runs_list(struct core *core, const struct occupancy *occupancy, size_t limit,
                   JobReport *report)
{
    size_t count = 0;
    LIST_EACH (struct job_run, run, &occupancy->runs, of_occupancy)
        count += run->is_charged;
    LIST_EACH (struct job_run, run, &occupancy->runs, of_occupancy) {
        if (!run->is_charged || count-- > limit)
            continue;
        Job *job = as_job(core->arena, run);
        job->has_ended = true;
        PB_ADD(core->arena, report, jobs, job);
    }
}

bool job_runs_forget(struct core *core, struct occupancy *occupancy)
{
    size_t count = 0;
    LIST_EACH (struct job_run, run, &occupancy->runs, of_occupancy) {
        if (!run->is_charged || count++ == RUNS_AT_ONCE_MAX)
            return false;
        forget(core, run);
    }
    return true;
}

void job_runs_trim(struct core *core)
{
    struct accounting *accounting = &core->partition->accounting;
    size_t count = 0;
    LIST_EACH (struct job_run, run, &accounting->charged_runs, of_kind) {
        if (accounting->run_count <= RUNS_KEPT_MAX || run->end >= accounting->settled ||
            count++ == RUNS_AT_ONCE_MAX)
            return;
        forget(core, run);
    }
}

bool job_runs_load(struct core *core, const char *name, Bytes value)
{
    const StoredRun *stored = PB_UNPACK(core->arena, stored_run, value);
    struct occupancy *occupancy = stored ? occupancy_find(core, stored->reservation) : NULL;
    if (!occupancy || !name[0] || !is_usable(stored->job, TIME_MAX))
        return false;
    struct job_run *run = add(core, occupancy, stored->job);
    run->end = stored->job->end;
    run->has_ended = stored->job->has_ended;
    run->counted_from = stored->counted_from;
    run->counted_seconds = stored->counted_seconds;
    run->is_charged = stored->is_charged;
    run->weight = stored->job->weight ? stored->job->weight : run->weight;
    run->is_accounted = stored->is_accounted;
    if (run->is_charged)
        list_append(&core->partition->accounting.charged_runs, &run->of_kind);
    note_end(core, run);
    return true;
}

void job_runs_destroy(struct core *core)
{
    LIST_EACH (struct job_run, run, &core->partition->accounting.open_runs, of_kind)
        destroy(core, run);
    LIST_EACH (struct job_run, run, &core->partition->accounting.charged_runs, of_kind)
        destroy(core, run);
}

#include "sim/ops.h"

#include <stdio.h>

#include "base/id.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "sim/accounting.h"
#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/host.h"
#include "sim/ledger.h"

/* A step, from its call to its answer. */
struct errand {
    char id[ID_LENGTH_MAX + 1];
    Step__Action action;
    struct native want, have;
    bool over_jobs, cancels, with_running, spares_jobs;
    size_t job;
    int64_t time_limit;
    uint64_t life;
    enum outcome outcome;
    bool answers; /* a step that timed out has been answered already */
};

static void act_on_node(struct scheduler *scheduler, int node, Step__Action action)
{
    NodeGroup__Drain *drain = &scheduler->drains[node];
    bool lifts = action == STEP__ACTION__UNDRAIN || action == STEP__ACTION__RESUME;
    /* A person who drains a node just as resv acts on it cannot be told from resv. */
    if (action == STEP__ACTION__UNDRAIN && *drain == NODE_GROUP__DRAIN__OTHER &&
        !(scheduler->ever_drained >> node & 1))
        world_violate(scheduler->host->world, "health: %s resumes a node that a person drained",
                      scheduler->host->name);
    if (action == STEP__ACTION__DRAIN || action == STEP__ACTION__FENCE) {
        *drain =
            action == STEP__ACTION__DRAIN ? NODE_GROUP__DRAIN__HEALTH : NODE_GROUP__DRAIN__FENCE;
        scheduler->ever_drained |= UINT64_C(1) << node;
    }
    *drain = lifts ? NODE_GROUP__DRAIN__NONE : *drain;
    cloud_power(scheduler->host->cloud, node, action);
}

static void check_touch(struct scheduler *scheduler, const struct errand *errand,
                        const struct native *native)
{
    struct world *world = scheduler->host->world;
    const struct account *account = ledger_account(world->checker, errand->id);
    if (native->foreign && (!native->was_adopted || (!account->top && !account->forgiven) ||
                            (account->top && account->top->phase == PHASE__ABORTED)))
        world_violate(world, "promise 7: %s touched '%s', which is not its own",
                      scheduler->host->name, native->name);
    if (native->is_extended && errand->have.end == native->end && errand->want.end < native->end &&
        errand->action <= STEP__ACTION__REMOVE && !account->was_asked_to_change &&
        !account->final && !world->checker->disk_was_lost &&
        native->end > host_now(scheduler->host) + 1)
        world_violate(world, "maintenance: %s cuts %s short, which was extended by hand",
                      scheduler->host->name, native->name);
}

static bool is_covered(const struct scheduler *scheduler, const struct native *native)
{
    for (size_t i = 0; i < scheduler->natives.count; i++) {
        const struct native *other = &scheduler->natives.items[i];
        if (other != native && !(native->nodes & ~other->nodes) && other->start <= native->start &&
            other->end >= native->end)
            return true;
    }
    return false;
}

static enum outcome remove_native(struct scheduler *scheduler, const struct errand *errand,
                                  struct native *native)
{
    struct job *end = scheduler->jobs + SCHEDULER_JOBS_MAX;
    for (struct job *job = scheduler->jobs; native && job < end; job++) {
        if (!text_equal(job->native, native_key(scheduler->host, native)) || job->is_stranded ||
            job->end <= host_now(scheduler->host))
            continue;
        if (errand->spares_jobs)
            return OUTCOME_REFUSED;
        job->native[0] = '\0';
        job->end = errand->cancels || job->waits_for ? 0 : job->end;
    }
    if (native && errand->spares_jobs && native->end > host_now(scheduler->host))
        scheduler->bare_renames += !is_covered(scheduler, native);
    if (native)
        scheduler_remove(scheduler, native);
    return OUTCOME_DONE;
}

static enum outcome move_jobs(struct scheduler *scheduler, const struct errand *errand)
{
    const struct host *host = scheduler->host;
    const struct native *to = scheduler_find_key(scheduler, native_key(host, &errand->want));
    for (struct job *job = scheduler->jobs; to && job < scheduler->jobs + SCHEDULER_JOBS_MAX;
         job++) {
        if (errand->action == STEP__ACTION__ATTACH_JOB
                ? job != &scheduler->jobs[errand->job] || job->waits_for
                : !text_equal(job->native, native_key(host, &errand->have)) ||
                      !(job->waits_for || errand->with_running))
            continue;
        snprintf(job->native, sizeof job->native, "%s", native_key(host, to));
        job->is_stranded = false;
    }
    return to ? OUTCOME_DONE : OUTCOME_REFUSED;
}

static enum outcome create_or_update(struct scheduler *scheduler, struct errand *errand,
                                     struct native *native)
{
    const struct host *host = scheduler->host;
    struct native wanted = errand->want;
    if (text_equal(wanted.tag, scheduler->banned) || accounting_refuses(host, wanted.users))
        return OUTCOME_INVALID;
    if (native && native->start <= host_now(host))
        wanted.start = native->start;
    if (native && !wanted.queue[0])
        memcpy(wanted.queue, native->queue, sizeof wanted.queue);
    wanted.is_extended = native && native->is_extended && native->end == wanted.end;
    wanted.is_longer = native && native->is_longer && native->end == wanted.end;
    if (native && native->foreign) {
        memcpy(wanted.tag, native->tag, sizeof wanted.tag);
        memcpy(wanted.name, native->name, sizeof wanted.name);
        memcpy(wanted.adopter, native->adopter, sizeof wanted.adopter);
        wanted.foreign = wanted.was_adopted = true;
    } else if (host->is_like_pbs && native && native->nodes == wanted.nodes) {
        memcpy(wanted.name, native->name, sizeof wanted.name);
    } else if (host->is_like_pbs) { /* New nodes take a new reservation. */
        snprintf(wanted.name, sizeof wanted.name, "Q%u", ++scheduler->names);
    }
    memcpy(errand->want.name, wanted.name, sizeof wanted.name);
    if (wanted.end <= host_now(host) || !scheduler_is_free(scheduler, &wanted, errand->over_jobs))
        return OUTCOME_REFUSED;
    if (native)
        *native = wanted;
    else
        ARENA_PUSH(host->world->arena, scheduler->natives.items, scheduler->natives.count, wanted);
    return OUTCOME_DONE;
}

static enum outcome act(struct scheduler *scheduler, struct errand *errand)
{
    scheduler_keep_house(scheduler);
    if (!errand->id[0]) {
        for (nodemask rest = errand->want.nodes; rest; rest &= rest - 1)
            act_on_node(scheduler, __builtin_ctzll(rest), errand->action);
        return OUTCOME_DONE;
    }
    if (errand->action == STEP__ACTION__LIMIT_JOB) {
        scheduler->jobs[errand->job].limit = errand->time_limit;
        return OUTCOME_DONE;
    }
    bool creates = errand->action == STEP__ACTION__CREATE;
    struct native *native = scheduler_find_key(
        scheduler, native_key(scheduler->host, creates ? &errand->want : &errand->have));
    if (creates && native) {
        /* resv cannot tell someone who takes a name in the same moment from its own lost command.
         */
        if (native->first_poll && !scheduler->keeps_namesakes)
            scheduler_remove(scheduler, native);
        return scheduler->host->is_like_pbs ? OUTCOME_UNKNOWN : OUTCOME_NAME_TAKEN;
    }
    if (errand->action == STEP__ACTION__CHECK)
        return OUTCOME_DONE;
    if (native)
        check_touch(scheduler, errand, native);
    if (errand->action == STEP__ACTION__REMOVE)
        return remove_native(scheduler, errand, native);
    if (errand->action > STEP__ACTION__REMOVE)
        return move_jobs(scheduler, errand);
    return creates || native ? create_or_update(scheduler, errand, native) : OUTCOME_UNKNOWN;
}

static void on_answer(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)world;
    (void)size;
    const struct errand *errand = data;
    bool has_named = host->is_like_pbs && errand->action <= STEP__ACTION__UPDATE;
    host_step(host, (struct event){EVENT_STEP_DONE, .name = errand->id, .outcome = errand->outcome,
                                   .text = errand->outcome != OUTCOME_DONE ? "the scheduler says no"
                                           : has_named                     ? errand->want.name
                                                                           : ""});
}

/* A command goes on even if the daemon that started it has crashed. */
static void on_action(struct world *world, struct host *host, const void *data, size_t size)
{
    static const char *const actions[] = {"create",    "update",       "remove",        "check",
                                          "attach to", "drain",        "undrain",       "fence",
                                          "resume",    "power up",     "power down",    "keep up",
                                          "address",   "pass jobs to", "limit a job in"};
    static const char *const outcomes[] = {"done",    "refused",  "invalid",
                                           "unknown", "needless", "name taken"};
    struct errand errand = *(const struct errand *)data;
    const struct native *shown =
        errand.action == STEP__ACTION__REMOVE ? &errand.have : &errand.want;
    errand.outcome = world_chance(world, world->weather.scheduler_refusal)
                         ? OUTCOME_REFUSED
                         : act(host->scheduler, &errand);
    TRACE(world, host, "has its scheduler %s %s (%s) %s: %s", actions[errand.action], shown->tag,
          shown->name, host_nodes(world->scratch, host, shown->nodes), outcomes[errand.outcome]);
    if (errand.answers && errand.life == host->life)
        world_plan_for_core(host, world_between(world, 1, 4), on_answer, &errand, size);
}

static struct native native_from(const struct host *host, const Native *given)
{
    struct native native = {.nodes = host_mask(host, given->nodes),
                            .start = given->start,
                            .end = given->end,
                            .maintenance = given->maintenance,
                            .has_account = given->access->n_accounts > 0};
    const char *user = given->access->n_users ? given->access->users[0] : "resv";
    snprintf(native.tag, sizeof native.tag, "%s", given->tag);
    snprintf(native.name, sizeof native.name, "%s", given->name);
    snprintf(native.queue, sizeof native.queue, "%s", given->queue);
    snprintf(native.users, sizeof native.users, "%s", text_equal(user, "resv") ? "" : user);
    return native;
}

void steps_take(struct scheduler *scheduler, const char *id, const Step *step)
{
    struct host *host = scheduler->host;
    struct world *world = host->world;
    struct errand errand = {.action = step->action,
                            .want = native_from(host, step->want),
                            .have = native_from(host, step->have),
                            .over_jobs = step->want->over_jobs,
                            .cancels = step->job_policy == JOB_POLICY__CANCEL,
                            .with_running = step->with_running,
                            .spares_jobs = step->spares_jobs,
                            .job = strtoul(step->job, NULL, 10) % SCHEDULER_JOBS_MAX,
                            .time_limit = step->time_limit,
                            .life = host->life,
                            .outcome = OUTCOME_UNKNOWN,
                            .answers = !world_chance(world, world->weather.scheduler_timeout)};
    snprintf(errand.id, sizeof errand.id, "%s", id);
    PB_EACH (char, node, step, nodes)
        errand.want.nodes |= host_mask(host, node);
    if (host->observes && step->action != STEP__ACTION__CHECK)
        world_violate(world, "%s only observes, but changes its scheduler", host->name);
    if (host->is_like_pbs && step->action == STEP__ACTION__CREATE && step->want->maintenance &&
        !step->want->access->n_users)
        world_violate(world, "%s evicts others for maintenance that is only held", host->name);
    if (step->action == STEP__ACTION__LIMIT_JOB &&
        (job_names_its_limit(errand.job) ||
         host_now(host) + step->time_limit + 2 * MINUTE < step->want->end))
        world_violate(world, "jobs: %s takes time from job %s that it could have used", host->name,
                      step->job);
    if (id[0])
        checker_on_step(host, id, step);

    int64_t delay_ms = scheduler_latency(scheduler);
    if (!errand.answers)
        world_plan_for_core(host, delay_ms + world_between(world, 0, 100), on_answer, &errand,
                            sizeof errand);
    if (errand.answers || world_chance(world, 700))
        world_plan(world, delay_ms + (errand.answers ? 0 : world_between(world, 0, 300)), on_action,
                   host, &errand, sizeof errand);
}

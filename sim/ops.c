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
#include "sim/resources.h"

/* An operation, from its call to its answer. */
struct op_call {
    char id[ID_LENGTH_MAX + 1];
    NativeOp__Action action;
    NodeOp__Action node_action;     /* if there is no id */
    char update[ID_LENGTH_MAX + 1]; /* the start of its reason */
    struct native want, have;
    bool over_jobs, cancels, with_running, spares_jobs;
    size_t job;
    unsigned evicted; /* a mask of jobs */
    int64_t time_limit;
    uint64_t life;
    enum outcome outcome;
    bool answers; /* false if it timed out, and so was answered already */
};

static void act_on_node(struct scheduler *scheduler, int node, const struct op_call *call)
{
    NodeOp__Action action = call->node_action;
    updates_on_node_op(scheduler->host, node, action, call->update, call->life);
    NodeGroup__Drain *drain = &scheduler->drains[node];
    bool lifts = action == NODE_OP__ACTION__UNDRAIN || action == NODE_OP__ACTION__RESUME;
    /* resv cannot notice a drain that a person makes at the same moment as its own. */
    if (action == NODE_OP__ACTION__UNDRAIN && *drain == NODE_GROUP__DRAIN__OTHER &&
        !(scheduler->ever_drained >> node & 1))
        world_violate(scheduler->host->world, "health: %s resumes a node that a person drained",
                      scheduler->host->name);
    if (action == NODE_OP__ACTION__DRAIN || action == NODE_OP__ACTION__FENCE) {
        *drain =
            action == NODE_OP__ACTION__DRAIN ? NODE_GROUP__DRAIN__HEALTH : NODE_GROUP__DRAIN__FENCE;
        scheduler->ever_drained |= UINT64_C(1) << node;
    }
    *drain = lifts ? NODE_GROUP__DRAIN__NONE : *drain;
    cloud_power(scheduler->host->cloud, node, action);
}

/* After a lost disk only the record may show that it was adopted. */
static bool is_named_by(const Record *record, const struct host *host, const struct native *native)
{
    for (size_t i = 0; record && i < record->n_slots; i++)
        PB_EACH (Shard, shard, record->slots[i], shards)
            if (text_equal(shard->partition, host->name) && text_equal(shard->native, native->name))
                return true;
    return false;
}

static void check_touch(struct scheduler *scheduler, const struct op_call *call,
                        const struct native *native)
{
    struct world *world = scheduler->host->world;
    const struct tracked_id *tracked = ledger_track(world->checker, call->id);
    bool was_adopted = native->was_adopted ||
                       (world->checker->disk_was_lost && text_starts(native->name, "by hand") &&
                        is_named_by(tracked->newest, scheduler->host, native));
    if (native->foreign && (!was_adopted || (!tracked->newest && !tracked->jury_was_lost) ||
                            (tracked->newest && tracked->newest->phase == PHASE__ABORTED)))
        world_violate(world, "promise 7: %s touched '%s', which is not its own",
                      scheduler->host->name, native->name);
    bool ends_when_idle = tracked->newest && tracked->newest->spec->release_idle;
    if (native->is_extended && !ends_when_idle && call->have.end == native->end &&
        call->want.end < native->end && call->action <= NATIVE_OP__ACTION__REMOVE &&
        !tracked->was_asked_to_change && !tracked->final && !world->checker->disk_was_lost &&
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

static enum outcome remove_native(struct scheduler *scheduler, const struct op_call *call,
                                  struct native *native)
{
    struct job *end = scheduler->jobs + SCHEDULER_JOBS_MAX;
    for (struct job *job = scheduler->jobs; native && job < end; job++) {
        if (!text_equal(job->native, native_key(scheduler->host, native)) || job->is_stranded ||
            job->end <= host_now(scheduler->host))
            continue;
        if (call->spares_jobs)
            return OUTCOME_REFUSED;
        job->native[0] = '\0';
        job->end = call->cancels || job->waits_for ? 0 : job->end;
    }
    if (native && call->spares_jobs && native->nodes && !native->cpus &&
        native->end > host_now(scheduler->host))
        scheduler->uncovered_renames += !is_covered(scheduler, native);
    if (native)
        scheduler_remove(scheduler, native);
    return OUTCOME_DONE;
}

static enum outcome move_jobs(struct scheduler *scheduler, const struct op_call *call)
{
    const struct host *host = scheduler->host;
    const struct native *to = scheduler_find_key(scheduler, native_key(host, &call->want));
    for (struct job *job = scheduler->jobs; to && job < scheduler->jobs + SCHEDULER_JOBS_MAX;
         job++) {
        if (call->action == NATIVE_OP__ACTION__ATTACH_JOB
                ? job != &scheduler->jobs[call->job] || job->waits_for
                : !text_equal(job->native, native_key(host, &call->have)) ||
                      !(job->waits_for || call->with_running))
            continue;
        snprintf(job->native, sizeof job->native, "%s", native_key(host, to));
        job->is_stranded = false;
    }
    return to ? OUTCOME_DONE : OUTCOME_REFUSED;
}

static enum outcome create_or_update(struct scheduler *scheduler, struct op_call *call,
                                     struct native *native)
{
    const struct host *host = scheduler->host;
    struct native wanted = call->want;
    if (text_equal(wanted.tag, scheduler->banned) || accounting_refuses(host, wanted.users))
        return OUTCOME_INVALID;
    if (native && native->start <= host_now(host))
        wanted.start = native->start;
    if (native && native->ahead != wanted.ahead)
        return OUTCOME_REFUSED;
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
    memcpy(call->want.name, wanted.name, sizeof wanted.name);
    if (wanted.end <= host_now(host) ||
        !(native ? resources_keep(scheduler, native, &wanted)
                 : resources_allot(scheduler, &wanted)) ||
        !scheduler_is_free(scheduler, &wanted, call->over_jobs))
        return OUTCOME_REFUSED;
    if (native)
        *native = wanted;
    else
        ARENA_PUSH(host->world->arena, scheduler->natives.items, scheduler->natives.count, wanted);
    return OUTCOME_DONE;
}

static enum outcome act(struct scheduler *scheduler, struct op_call *call)
{
    scheduler_advance(scheduler);
    if (!call->id[0]) {
        for (nodemask rest = call->want.nodes; rest; rest &= rest - 1)
            act_on_node(scheduler, __builtin_ctzll(rest), call);
        return OUTCOME_DONE;
    }
    if (call->action == NATIVE_OP__ACTION__LIMIT_JOB) {
        scheduler->jobs[call->job].limit = call->time_limit;
        return OUTCOME_DONE;
    }
    if (call->action == NATIVE_OP__ACTION__EVICT_JOBS) {
        for (size_t i = 0; i < SCHEDULER_JOBS_MAX; i++)
            scheduler->jobs[i].end = call->evicted >> i & 1
                                         ? MIN(scheduler->jobs[i].end, host_now(scheduler->host))
                                         : scheduler->jobs[i].end;
        return OUTCOME_DONE;
    }
    bool creates = call->action == NATIVE_OP__ACTION__CREATE;
    struct native *native = scheduler_find_key(
        scheduler, native_key(scheduler->host, creates ? &call->want : &call->have));
    if (creates && native) {
        /* resv cannot tell someone who takes a name at the same moment from its own timed-out
         * command. */
        if (native->first_poll && !scheduler->keeps_lookalikes)
            scheduler_remove(scheduler, native);
        return scheduler->host->is_like_pbs ? OUTCOME_UNKNOWN : OUTCOME_NAME_TAKEN;
    }
    if (call->action == NATIVE_OP__ACTION__CHECK)
        return OUTCOME_DONE;
    if (native)
        check_touch(scheduler, call, native);
    if (call->action == NATIVE_OP__ACTION__REMOVE)
        return scheduler->refuses_removals ? OUTCOME_REFUSED
                                           : remove_native(scheduler, call, native);
    if (call->action > NATIVE_OP__ACTION__REMOVE)
        return move_jobs(scheduler, call);
    return creates || native ? create_or_update(scheduler, call, native) : OUTCOME_UNKNOWN;
}

static void on_answer(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)world;
    (void)size;
    const struct op_call *call = data;
    bool has_named = host->is_like_pbs && call->id[0] && call->action <= NATIVE_OP__ACTION__UPDATE;
    host_step(host, (struct event){call->id[0] ? EVENT_NATIVE_OP_DONE : EVENT_NODE_OP_DONE,
                                   .name = call->id, .outcome = call->outcome,
                                   .text = call->outcome != OUTCOME_DONE ? "the scheduler says no"
                                           : has_named                   ? call->want.name
                                                                         : ""});
}

/* A command goes on even if the daemon that started it has crashed. */
static void on_action(struct world *world, struct host *host, const void *data, size_t size)
{
    static const char *const actions[] = {
        "create",         "update",
        "remove",         "check",
        "attach to",      [NATIVE_OP__ACTION__PASS_JOBS] = "pass jobs to",
        "limit a job in", "end the jobs under"};
    static const char *const node_actions[] = {"drain",    "undrain",    "fence",   "resume",
                                               "power up", "power down", "keep up", "address"};
    static const char *const outcomes[] = {"done",    "refused",  "invalid",
                                           "unknown", "needless", "name taken"};
    struct op_call call = *(const struct op_call *)data;
    const struct native *shown = call.action == NATIVE_OP__ACTION__REMOVE ? &call.have : &call.want;
    call.outcome = world_chance(world, world->fault_rates.scheduler_refusal)
                       ? OUTCOME_REFUSED
                       : act(host->scheduler, &call);
    TRACE(world, host, "has its scheduler %s %s (%s) %s: %s",
          call.id[0] ? actions[call.action] : node_actions[call.node_action], shown->tag,
          shown->name, host_nodes(world->scratch, host, shown->nodes), outcomes[call.outcome]);
    if (call.answers && call.life == host->life)
        world_schedule_for_core(host, world_between(world, 1, 4), on_answer, &call, size);
}

static struct native native_from(const struct host *host, const Native *given)
{
    struct native native = {.nodes = host_mask(host, given->nodes),
                            .start = given->start,
                            .end = given->end,
                            .maintenance = given->maintenance,
                            .magnetic = given->access->magnetic,
                            .flex = given->access->flex,
                            .overlaps = given->overlaps,
                            .ahead = given->ahead,
                            .cpus = resources_cpus(given->amount),
                            .seats = resources_seats(given->licenses)};
    const char *user = given->access->n_users ? given->access->users[0] : "resv";
    snprintf(native.tag, sizeof native.tag, "%s", given->tag);
    snprintf(native.name, sizeof native.name, "%s", given->name);
    snprintf(native.account, sizeof native.account, "%s",
             given->access->n_accounts ? given->access->accounts[0] : "");
    snprintf(native.queue, sizeof native.queue, "%s", given->queue);
    snprintf(native.users, sizeof native.users, "%s", text_equal(user, "resv") ? "" : user);
    return native;
}

static void begin_call(struct scheduler *scheduler, struct op_call call)
{
    struct host *host = scheduler->host;
    struct world *world = host->world;
    call.life = host->life;
    call.outcome = OUTCOME_UNKNOWN;
    call.answers = !world_chance(world, world->fault_rates.scheduler_timeout);
    int64_t delay_ms = scheduler_latency(scheduler);
    if (!call.answers)
        world_schedule_for_core(host, delay_ms + world_between(world, 0, 100), on_answer, &call,
                                sizeof call);
    if (call.answers || world_chance(world, 700))
        world_schedule(world, delay_ms + (call.answers ? 0 : world_between(world, 0, 300)),
                       on_action, host, &call, sizeof call);
}

void ops_take_native(struct scheduler *scheduler, const char *id, const NativeOp *op)
{
    struct host *host = scheduler->host;
    struct world *world = host->world;
    struct op_call call = {
        .action = op->action,
        .want = native_from(host, op->want),
        .have = native_from(host, op->have),
        .over_jobs = op->want->over_jobs,
        .cancels = op->job_policy == JOB_POLICY__CANCEL,
        .with_running = op->with_running,
        .spares_jobs = op->spares_jobs,
        .job = strtoul(op->job, NULL, 10) % SCHEDULER_JOBS_MAX,
        .time_limit = op->time_limit,
    };
    snprintf(call.id, sizeof call.id, "%s", id);

    PB_EACH (Job, job, op, jobs)
        call.evicted |= 1U << strtoul(job->id, NULL, 10) % SCHEDULER_JOBS_MAX;
    if (op->action == NATIVE_OP__ACTION__EVICT_JOBS)
        resources_check_eviction(host, id, op);
    if (op->action == NATIVE_OP__ACTION__UPDATE && !host->is_like_pbs &&
        (call.have.cpus || call.want.cpus) &&
        (call.have.cpus != call.want.cpus || call.have.nodes != call.want.nodes))
        world_violate(world, "%s asks its scheduler to change the cores of %s", host->name,
                      op->have->tag);
    if (host->observes && op->action != NATIVE_OP__ACTION__CHECK)
        world_violate(world, "%s only observes, but changes its scheduler", host->name);
    if (host->is_like_pbs && op->action == NATIVE_OP__ACTION__CREATE && op->want->maintenance &&
        !op->want->access->n_users)
        world_violate(world, "%s evicts others for maintenance that is only held", host->name);
    if (op->action == NATIVE_OP__ACTION__LIMIT_JOB &&
        (job_names_its_limit(call.job) ||
         host_now(host) + op->time_limit + 2 * MINUTE < op->want->end))
        world_violate(world, "jobs: %s takes time from job %s that it could have used", host->name,
                      op->job);
    checker_on_op(host, id, op);
    begin_call(scheduler, call);
}

void ops_take_node(struct scheduler *scheduler, const NodeOp *op)
{
    struct host *host = scheduler->host;
    struct op_call call = {.node_action = op->action};
    memcpy(call.update, op->reason, MIN(strcspn(op->reason, ":"), ID_LENGTH_MAX));
    PB_EACH (char, node, op, nodes)
        call.want.nodes |= host_mask(host, node);
    if (host->observes)
        world_violate(host->world, "%s only observes, but changes its scheduler", host->name);
    begin_call(scheduler, call);
}

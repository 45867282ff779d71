#include "sim/scheduler.h"

#include <stdio.h>

#include "base/id.h"
#include "base/invariant.h"
#include "plan/native.h"
#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/host.h"
#include "sim/ledger.h"

#define SAVE_MS 1000

/* A step, from its call to its answer. */
struct errand {
    char id[ID_LENGTH_MAX + 1];
    Step__Action action;
    struct native native;
    bool over_jobs, cancels;
    size_t job;
    uint64_t life;
    enum outcome outcome;
    bool answers; /* a step that timed out has been answered already */
};

struct scheduler *scheduler_create(struct host *host)
{
    struct scheduler *scheduler = ARENA_NEW(host->world->arena, struct scheduler);
    scheduler->host = host;
    return scheduler;
}

static void copy_natives(struct arena *arena, struct natives *to, const struct natives *from)
{
    to->count = 0;
    for (size_t i = 0; i < from->count; i++)
        ARENA_PUSH(arena, to->items, to->count, from->items[i]);
}

bool scheduler_runs_job(const struct scheduler *scheduler, int node)
{
    for (const struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        if (job->nodes >> node & 1 && job->end > host_now(scheduler->host))
            return true;
    return false;
}

void scheduler_end_jobs(struct scheduler *scheduler, int node)
{
    for (struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        job->end = job->nodes >> node & 1 ? 0 : job->end;
}

void scheduler_keep_house(struct scheduler *scheduler)
{
    cloud_keep_house(scheduler->host->cloud);
    struct world *world = scheduler->host->world;
    for (size_t i = scheduler->natives.count; i--;)
        if (scheduler->natives.items[i].end <= host_now(scheduler->host))
            scheduler_remove(scheduler, &scheduler->natives.items[i]);
    if (world->now_ms - scheduler->saved_at >= SAVE_MS) {
        copy_natives(world->arena, &scheduler->saved, &scheduler->natives);
        scheduler->saved_at = world->now_ms;
    }
}

void scheduler_forget(struct scheduler *scheduler)
{
    scheduler_keep_house(scheduler);
    TRACE(scheduler->host->world, scheduler->host, "has a scheduler that crashes and forgets");
    copy_natives(scheduler->host->world->arena, &scheduler->natives, &scheduler->saved);
}

struct native *scheduler_find(struct scheduler *scheduler, const char *tag)
{
    for (size_t i = 0; i < scheduler->natives.count; i++)
        if ((text_equal(scheduler->natives.items[i].tag, tag) ||
             (tag[0] && text_equal(scheduler->natives.items[i].adopter, tag))) &&
            scheduler->natives.items[i].end > host_now(scheduler->host))
            return &scheduler->natives.items[i];
    return NULL;
}

void scheduler_remove(struct scheduler *scheduler, struct native *native)
{
    for (struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        if (text_equal(job->native, native->tag))
            job->native[0] = '\0';
    *native = scheduler->natives.items[--scheduler->natives.count];
}

static bool is_free(const struct scheduler *scheduler, const struct native *wanted, bool over_jobs)
{
    for (size_t i = 0; i < scheduler->natives.count && !wanted->maintenance; i++) {
        const struct native *other = &scheduler->natives.items[i];
        if (!other->maintenance && !text_equal(other->tag, wanted->tag) &&
            (other->nodes & wanted->nodes) && other->start < wanted->end &&
            other->end > wanted->start)
            return false;
    }
    for (const struct job *job = scheduler->jobs;
         !over_jobs && job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        if ((job->nodes & wanted->nodes) &&
            job->end > MAX(wanted->start, host_now(scheduler->host)) &&
            !text_equal(job->native, wanted->tag))
            return false;
    return true;
}

bool scheduler_book_outsider(struct scheduler *scheduler, nodemask nodes, int64_t start,
                             int64_t end)
{
    struct native native = {
        .nodes = nodes, .start = start, .end = end, .users = "outsider", .foreign = true};
    snprintf(native.tag, sizeof native.tag, "by hand %u", ++scheduler->outsiders);
    scheduler_keep_house(scheduler);
    if (!nodes || !is_free(scheduler, &native, false))
        return false;
    TRACE(scheduler->host->world, scheduler->host, "has an outsider who books %s",
          host_nodes(scheduler->host->world->scratch, scheduler->host, nodes));
    scheduler->host->ever_impaired |= nodes;
    ARENA_PUSH(scheduler->host->world->arena, scheduler->natives.items, scheduler->natives.count,
               native);
    return true;
}

void scheduler_start_job(struct scheduler *scheduler, int64_t seconds)
{
    struct host *host = scheduler->host;
    struct job *job = &scheduler->jobs[world_between(host->world, 0, SCHEDULER_JOBS_MAX - 1)];
    int64_t now = host_now(host);
    struct native room = {.nodes = UINT64_C(1)
                                   << world_between(host->world, 0, host->node_count - 1),
                          .start = now,
                          .end = now + seconds};
    scheduler_keep_house(scheduler);
    for (size_t i = 0; i < scheduler->natives.count; i++) {
        const struct native *native = &scheduler->natives.items[i];
        if ((native->nodes & room.nodes) && native->start <= now && native->users[0] &&
            !native->foreign) {
            memcpy(room.tag, native->tag, sizeof room.tag);
            room.end = MIN(room.end, native->end);
        }
    }
    int node = __builtin_ctzll(room.nodes);
    if (job->end > now || !is_free(scheduler, &room, false) || scheduler->drains[node] ||
        !cloud_take_job(host->cloud, node))
        return;
    *job = (struct job){.nodes = room.nodes, .end = room.end};
    host->ever_impaired |= room.nodes;
    memcpy(job->native, room.tag, sizeof job->native);
    TRACE(host->world, host, "runs job %d on %s %s", (int)(job - scheduler->jobs),
          host_nodes(host->world->scratch, host, job->nodes), job->native);
}

static void remove_outsiders(struct scheduler *scheduler)
{
    for (size_t i = scheduler->natives.count; i--;)
        if (scheduler->natives.items[i].foreign && !scheduler->natives.items[i].adopter[0])
            scheduler_remove(scheduler, &scheduler->natives.items[i]);
}

void scheduler_calm_down(struct scheduler *scheduler)
{
    remove_outsiders(scheduler);
    scheduler->is_calm = true;
    memset(scheduler->jobs, 0, sizeof scheduler->jobs);
    scheduler->down = 0;
    for (size_t node = 0; node < SIM_NODES_MAX; node++)
        if (scheduler->drains[node] == NODE_GROUP__DRAIN__OTHER)
            scheduler->drains[node] = NODE_GROUP__DRAIN__NONE;
    scheduler->hung_until = 0;
}

static NodeGroup *add_group(struct arena *arena, const struct host *host, Inventory *inventory,
                            nodemask nodes, char *unusable)
{
    NodeGroup *group = PB_NEW(arena, node_group);
    group->nodes = host_nodes(arena, host, nodes);
    group->node_count = (uint32_t)__builtin_popcountll(nodes);
    group->unusable = unusable;
    group->drain = unusable[0] ? NODE_GROUP__DRAIN__OTHER : NODE_GROUP__DRAIN__NONE;
    if (nodes)
        PB_ADD(arena, inventory, groups, group);
    return group;
}

static Inventory *take_stock(struct arena *arena, struct scheduler *scheduler)
{
    const struct host *host = scheduler->host;
    Inventory *inventory = PB_NEW(arena, inventory);
    nodemask plain = host_all_nodes(host) & ~scheduler->down;
    for (uint32_t node = 0; host->has_scheduler && node < host->node_count; node++) {
        const struct power_state *state = &host->cloud->nodes[node];
        if (!(plain >> node & 1) || (!state->power && !scheduler->drains[node]))
            continue;
        NodeGroup *group = add_group(arena, host, inventory, UINT64_C(1) << node,
                                     state->silent             ? "down"
                                     : scheduler->drains[node] ? "drained"
                                                               : "");
        group->power = state->power;
        group->drain = scheduler->drains[node];
        group->silent = state->silent;
        plain &= ~(UINT64_C(1) << node);
    }
    inventory->idle_limit = host->has_scheduler ? CLOUD_IDLE_LIMIT : 0;
    add_group(arena, host, inventory, plain, "");
    add_group(arena, host, inventory, host_all_nodes(host) & scheduler->down, "down");
    for (struct native *native = scheduler->natives.items;
         native && native < scheduler->natives.items + scheduler->natives.count; native++) {
        Native *item = PB_NEW(arena, native);
        item->tag = native->adopter[0] ? native->adopter : native->tag;
        item->name = native_name(native);
        item->nodes = host_nodes(arena, host, native->nodes);
        item->start = native->start;
        item->end = native->end;
        item->maintenance = native->maintenance;
        PB_ADD(arena, item->access, users, native->users[0] ? native->users : "resv");
        PB_ADD(arena, inventory, natives, item);
    }
    for (struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++) {
        if (job->end <= host_now(host))
            continue;
        Job *item = PB_NEW(arena, job);
        item->id = arena_printf(arena, "%d", (int)(job - scheduler->jobs));
        item->user = "ana";
        item->running = true;
        item->nodes = host_nodes(arena, host, job->nodes);
        item->end = job->end;
        item->native = job->native;
        PB_ADD(arena, inventory, jobs, item);
    }
    return inventory;
}

static int64_t latency(struct scheduler *scheduler)
{
    struct world *world = scheduler->host->world;
    if (world_chance(world, world->weather.scheduler_hang))
        scheduler->hung_until = world->now_ms + world_between(world, 200, 3500);
    return MAX(scheduler->hung_until - world->now_ms, 0) + world_between(world, 1, 8);
}

static void on_polled(struct world *world, struct host *host, const void *data, size_t size)
{
    host_step(host, (struct event){EVENT_INVENTORY,
                                   .inventory = PB_UNPACK(world->scratch, inventory,
                                                          ((Bytes){size, (uint8_t *)data}))});
}

static void on_poll_failed(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)world;
    (void)data;
    (void)size;
    host_step(host, (struct event){EVENT_INVENTORY, .text = "timed out"});
}

/* The answer shows the state at the time of the question, however late it comes. */
static void take_adoptions(struct scheduler *scheduler, const Inventory *adopted)
{
    for (struct native *native = scheduler->natives.items;
         native && native < scheduler->natives.items + scheduler->natives.count; native++)
        snprintf(native->adopter, sizeof native->adopter, "%s",
                 text_or_empty(native_adopter(adopted, native_name(native))));
    if (scheduler->is_calm)
        remove_outsiders(scheduler);
}

void scheduler_poll(struct scheduler *scheduler, const Inventory *adopted)
{
    take_adoptions(scheduler, adopted);
    struct host *host = scheduler->host;
    struct world *world = host->world;
    scheduler_keep_house(scheduler);
    Bytes bytes = pb_pack(world->scratch, take_stock(world->scratch, scheduler));
    if (host->has_scheduler && world_chance(world, world->weather.scheduler_timeout))
        world_plan_for_core(host, latency(scheduler), on_poll_failed, NULL, 0);
    else
        world_plan_for_core(host, host->has_scheduler ? latency(scheduler) : 0, on_polled,
                            bytes.data, bytes.len);
}

static void on_admitted(struct world *world, struct host *host, const void *data, size_t size)
{
    Bytes bytes = {size - sizeof(uint64_t), (uint8_t *)data + sizeof(uint64_t)};
    host_step(host, (struct event){EVENT_ADMISSION, .ticket = *(const uint64_t *)data,
                                   .admission = PB_UNPACK(world->scratch, admission, bytes)});
}

void scheduler_admit(struct scheduler *scheduler, uint64_t ticket, const Access *access)
{
    struct world *world = scheduler->host->world;
    Admission *admission = PB_NEW(world->scratch, admission);
    if (words_have(access->users, access->n_users, "nobody"))
        admission->refusal = "there is no such user";
    Bytes bytes = pb_pack(world->scratch, admission);
    struct text data = {.arena = world->scratch};
    text_append(&data, (char *)&ticket, sizeof ticket);
    text_append(&data, (char *)bytes.data, bytes.len);
    world_plan_for_core(scheduler->host, latency(scheduler), on_admitted, data.bytes, data.length);
}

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

static enum outcome act(struct scheduler *scheduler, struct errand *errand)
{
    struct world *world = scheduler->host->world;
    scheduler_keep_house(scheduler);
    if (!errand->id[0]) {
        for (nodemask rest = errand->native.nodes; rest; rest &= rest - 1)
            act_on_node(scheduler, __builtin_ctzll(rest), errand->action);
        return OUTCOME_DONE;
    }
    struct native *native = scheduler_find(scheduler, errand->native.tag);
    const struct account *account = ledger_account(world->checker, errand->id);
    if (native && native->foreign &&
        (!native->adopter[0] || (!account->top && !account->forgiven) ||
         (account->top && account->top->phase == PHASE__ABORTED)))
        world_violate(world, "promise 7: %s touched '%s', which is not its own",
                      scheduler->host->name, native->tag);
    if (errand->action == STEP__ACTION__CHECK)
        return text_equal(errand->native.users, "nobody") ? OUTCOME_INVALID : OUTCOME_DONE;
    if (errand->action == STEP__ACTION__REMOVE) {
        for (struct job *job = scheduler->jobs;
             errand->cancels && job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
            job->end = text_equal(job->native, errand->native.tag) ? 0 : job->end;
        if (native)
            scheduler_remove(scheduler, native);
        return OUTCOME_DONE;
    }
    if ((errand->action == STEP__ACTION__CREATE) == (native != NULL))
        return errand->action == STEP__ACTION__ATTACH_JOB ? OUTCOME_REFUSED : OUTCOME_UNKNOWN;
    if (errand->action == STEP__ACTION__ATTACH_JOB) {
        memcpy(scheduler->jobs[errand->job].native, native->tag, sizeof native->tag);
        return OUTCOME_DONE;
    }
    struct native wanted = errand->native;
    if (native && native->start <= host_now(scheduler->host))
        wanted.start = native->start;
    if (native && native->foreign) {
        memcpy(wanted.tag, native->tag, sizeof wanted.tag);
        memcpy(wanted.adopter, native->adopter, sizeof wanted.adopter);
        wanted.foreign = true;
    } else if (scheduler->host->is_like_pbs) { /* New nodes take a new reservation. */
        if (native && native->nodes == wanted.nodes)
            memcpy(wanted.name, native->name, sizeof wanted.name);
        else
            snprintf(wanted.name, sizeof wanted.name, "Q%u", ++scheduler->names);
        memcpy(errand->native.name, wanted.name, sizeof wanted.name);
    }
    if (wanted.end <= host_now(scheduler->host) || !is_free(scheduler, &wanted, errand->over_jobs))
        return OUTCOME_REFUSED;
    if (native)
        *native = wanted;
    else
        ARENA_PUSH(world->arena, scheduler->natives.items, scheduler->natives.count, wanted);
    return OUTCOME_DONE;
}

static void on_answer(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)world;
    (void)size;
    const struct errand *errand = data;
    host_step(host,
              (struct event){EVENT_STEP_DONE, .name = errand->id, .outcome = errand->outcome,
                             .text = errand->outcome == OUTCOME_DONE ? errand->native.name
                                                                     : "the scheduler says no"});
}

/* A command goes on even if the daemon that started it has crashed. */
static void on_action(struct world *world, struct host *host, const void *data, size_t size)
{
    static const char *const actions[] = {"create",     "update",  "remove", "check",  "attach to",
                                          "drain",      "undrain", "fence",  "resume", "power up",
                                          "power down", "keep up", "address"};
    static const char *const outcomes[] = {"done", "refused", "invalid", "unknown"};
    struct errand errand = *(const struct errand *)data;
    errand.outcome = world_chance(world, world->weather.scheduler_refusal)
                         ? OUTCOME_REFUSED
                         : act(host->scheduler, &errand);
    TRACE(world, host, "has its scheduler %s %s %s: %s", actions[errand.action], errand.native.tag,
          host_nodes(world->scratch, host, errand.native.nodes), outcomes[errand.outcome]);
    if (errand.answers && errand.life == host->life)
        world_plan_for_core(host, world_between(world, 1, 4), on_answer, &errand, size);
}

void scheduler_step(struct scheduler *scheduler, const char *id, const Step *step)
{
    struct host *host = scheduler->host;
    struct world *world = host->world;
    const Native *native = step->action == STEP__ACTION__REMOVE ? step->have : step->want;
    struct errand errand = {.action = step->action,
                            .native = {.nodes = host_mask(host, native->nodes),
                                       .start = native->start,
                                       .end = native->end,
                                       .maintenance = native->maintenance},
                            .over_jobs = native->over_jobs,
                            .cancels = step->job_policy == JOB_POLICY__CANCEL,
                            .job = strtoul(step->job, NULL, 10) % SCHEDULER_JOBS_MAX,
                            .life = host->life,
                            .outcome = OUTCOME_UNKNOWN,
                            .answers = !world_chance(world, world->weather.scheduler_timeout)};
    snprintf(errand.id, sizeof errand.id, "%s", id);
    snprintf(errand.native.tag, sizeof errand.native.tag, "%s", native->tag);
    if (native->access->n_users && !text_equal(native->access->users[0], "resv"))
        snprintf(errand.native.users, sizeof errand.native.users, "%s", native->access->users[0]);
    PB_EACH (char, node, step, nodes)
        errand.native.nodes |= host_mask(host, node);
    if (host->observes && step->action != STEP__ACTION__CHECK)
        world_violate(world, "%s only observes, but changes its scheduler", host->name);
    if (host->is_like_pbs && step->action == STEP__ACTION__CREATE && native->maintenance &&
        !native->access->n_users)
        world_violate(world, "%s evicts others for maintenance that is only held", host->name);
    if (id[0])
        checker_on_step(host, id, step);
    int64_t delay_ms = latency(scheduler);
    if (!errand.answers)
        world_plan_for_core(host, delay_ms + world_between(world, 0, 100), on_answer, &errand,
                            sizeof errand);
    if (errand.answers || world_chance(world, 700))
        world_plan(world, delay_ms + (errand.answers ? 0 : world_between(world, 0, 300)), on_action,
                   host, &errand, sizeof errand);
}

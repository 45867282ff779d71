#include "sim/scheduler.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/id.h"
#include "base/invariant.h"
#include "plan/native.h"
#include "sim/accounting.h"
#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/host.h"
#include "sim/ledger.h"
#include "sim/outsiders.h"
#include "sim/resources.h"

#define SAVE_MS 1000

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

void scheduler_advance(struct scheduler *scheduler)
{
    resources_float(scheduler);
    cloud_advance(scheduler->host->cloud);
    job_history_advance(scheduler);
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
    scheduler_advance(scheduler);
    TRACE(scheduler->host->world, scheduler->host, "has a scheduler that crashes and forgets");
    copy_natives(scheduler->host->world->arena, &scheduler->natives, &scheduler->saved);
    scheduler->restarts++;
    outsiders_remove_lookalikes(scheduler, true);
}

struct native *scheduler_find(struct scheduler *scheduler, const char *tag)
{
    struct native *found = NULL;
    for (size_t i = 0; i < scheduler->natives.count; i++) {
        struct native *native = &scheduler->natives.items[i];
        if (text_equal(native->foreign ? native->adopter : native->tag, tag) && tag[0] &&
            native->end > host_now(scheduler->host) && (!found || native->start < found->start))
            found = native;
    }
    return found;
}

struct native *scheduler_find_key(struct scheduler *scheduler, const char *key)
{
    for (size_t i = 0; i < scheduler->natives.count; i++) {
        struct native *native = &scheduler->natives.items[i];
        if (text_equal(native_key(scheduler->host, native), key) ||
            (scheduler->host->is_like_pbs && key[0] && text_equal(native->adopter, key)))
            return native;
    }
    return NULL;
}

void scheduler_remove(struct scheduler *scheduler, struct native *native)
{
    for (struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++) {
        if (!text_equal(job->native, native_key(scheduler->host, native)))
            continue;
        job->is_stranded = job->waits_for;
        if (!job->waits_for)
            job->native[0] = '\0';
    }
    *native = scheduler->natives.items[--scheduler->natives.count];
}

bool scheduler_is_free(const struct scheduler *scheduler, const struct native *wanted,
                       bool over_jobs)
{
    const char *key = native_key(scheduler->host, wanted);
    for (size_t i = 0; i < scheduler->natives.count && !wanted->maintenance && !wanted->overlaps;
         i++) {
        const struct native *other = &scheduler->natives.items[i];
        if (!other->maintenance && !other->overlaps &&
            !text_equal(native_key(scheduler->host, other), key) &&
            resources_collide(scheduler->host, other, wanted) && other->start < wanted->end &&
            other->end > wanted->start)
            return false;
    }
    for (const struct job *job = scheduler->jobs;
         !over_jobs && job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        if ((job->nodes & wanted->nodes) && !(job->cores && wanted->cpus) &&
            job->end > MAX(wanted->start, host_now(scheduler->host)) &&
            !text_equal(job->native, key))
            return false;
    return true;
}

static void remove_outsiders(struct scheduler *scheduler)
{
    for (size_t i = scheduler->natives.count; i--;)
        if (scheduler->natives.items[i].foreign && !scheduler->natives.items[i].adopter[0])
            scheduler_remove(scheduler, &scheduler->natives.items[i]);
}

/* A scheduler with queues is new enough for resv to mark its natives. */
static char *reported_tag(const struct host *host, const struct native *native)
{
    return pb_text(native->adopter[0] ? native->adopter
                   : host->has_queues ? native->tag
                                      : native_key(host, native));
}

bool scheduler_is_orphan(const struct scheduler *scheduler, const struct native *native)
{
    const struct host *host = scheduler->host;
    return host->world->checker->disk_was_lost &&
           !text_equal(reported_tag(host, native), native->tag);
}

void scheduler_end_faults(struct scheduler *scheduler)
{
    remove_outsiders(scheduler);
    scheduler->faults_ended = true;
    for (struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        if (!job->waits_for)
            *job = (struct job){0};
    scheduler->down = 0;
    for (size_t node = 0; node < SIM_NODES_MAX; node++) {
        if (scheduler->drains[node] == NODE_GROUP__DRAIN__OTHER &&
            !scheduler->update_drains[node]) {
            scheduler->drains[node] = NODE_GROUP__DRAIN__NONE;
            scheduler->has_resumed_by_hand = true;
        }
    }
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

static Inventory *make_inventory(struct arena *arena, struct scheduler *scheduler)
{
    const struct host *host = scheduler->host;
    Inventory *inventory = PB_NEW(arena, inventory);
    nodemask down = host_all_nodes(host) & scheduler->down;
    for (uint32_t node = 0; node < host->node_count; node++)
        down &= ~((nodemask)(scheduler->update_drains[node] != 0) << node);
    nodemask plain = host_all_nodes(host) & ~down;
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
        group->update = scheduler->update_drains[node];
        group->silent = state->silent || scheduler->down >> node & 1;
        plain &= ~(UINT64_C(1) << node);
    }
    inventory->idle_limit = host->has_scheduler ? CLOUD_IDLE_LIMIT : 0;
    add_group(arena, host, inventory, plain, "");
    add_group(arena, host, inventory, down, "down");
    inventory->overrun = scheduler->overrun;
    inventory->has_accounting = host->has_scheduler && !scheduler->history.forgets;
    accounting_add_queues(arena, host, inventory);
    resources_add_to_inventory(scheduler, inventory);
    inventory->started_at = host->has_scheduler ? 1 + scheduler->restarts : 0;
    for (struct native *native = scheduler->natives.items;
         native && native < scheduler->natives.items + scheduler->natives.count; native++) {
        Native *item = PB_NEW(arena, native);
        item->tag = reported_tag(host, native);
        item->name = native->name;
        item->queue = native->queue;
        item->nodes = host_nodes(arena, host, native->nodes);
        item->start = native->start;
        item->end = native->end;
        item->maintenance = native->maintenance;
        item->overlaps = native->overlaps;
        item->recurrence = native->ahead ? NATIVE__RECURRENCE__FLOATING : NATIVE__RECURRENCE__ONCE;
        item->amount = resources_amount(arena, host, native->cpus);
        item->licenses = resources_licenses(arena, native->seats);
        item->access->magnetic = native->magnetic;
        item->access->flex = native->flex;
        PB_ADD(arena, item->access, users, native->users[0] ? native->users : "resv");
        if (native->account[0])
            PB_ADD(arena, item->access, accounts, native->account);
        PB_ADD(arena, inventory, natives, item);
    }
    for (struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++) {
        if (job->end <= host_now(host))
            continue;
        Job *item = PB_NEW(arena, job);
        item->id = arena_printf(arena, "%d", (int)(job - scheduler->jobs));
        item->user = "ana";
        item->running = !job->waits_for;
        item->stranded = job->is_stranded;
        item->time_limit = job->limit;
        item->needs_its_time = job->waits_for && !host->is_like_pbs;
        item->node_count = MAX(job->waits_for, 1);
        item->nodes = host_nodes(arena, host, job->nodes);
        item->end = job->end;
        item->amount = job->cores ? "cpus=1" : "";
        job_history_describe(scheduler, job, item);
        const struct native *native = scheduler_find_key(scheduler, job->native);
        item->native = native ? reported_tag(host, native) : job->native;
        PB_ADD(arena, inventory, jobs, item);
    }
    return inventory;
}

int64_t scheduler_latency(struct scheduler *scheduler)
{
    struct world *world = scheduler->host->world;
    if (world_chance(world, world->fault_rates.scheduler_hang))
        scheduler->hung_until = world->now_ms + world_between(world, 200, 3500);
    scheduler->hangs_end_at = MAX(scheduler->hangs_end_at, scheduler->hung_until);
    return MAX(scheduler->hung_until - world->now_ms, 0) + world_between(world, 1, 8);
}

static void on_polled(struct world *world, struct host *host, const void *data, size_t size)
{
    const Inventory *inventory =
        PB_UNPACK(world->scratch, inventory, ((Bytes){size, (uint8_t *)data}));
    if (!inventory->is_unchanged)
        host->scheduler->polls_shown = host->scheduler->polls;
    host_step(host, (struct event){EVENT_INVENTORY, .inventory = inventory});
}

static void on_poll_failed(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)world;
    (void)data;
    (void)size;
    host_step(host, (struct event){EVENT_INVENTORY, .text = "timed out"});
}

static void take_adoptions(struct scheduler *scheduler, const Inventory *adopted)
{
    for (struct native *native = scheduler->natives.items;
         native && native < scheduler->natives.items + scheduler->natives.count; native++) {
        snprintf(native->adopter, sizeof native->adopter, "%s",
                 text_or_empty(native_adopter(adopted, native->name)));
        native->was_adopted |= native->adopter[0] != '\0';
        /* A crash of the scheduler does not undo an adoption. */
        for (size_t i = 0; native->was_adopted && i < scheduler->saved.count; i++)
            scheduler->saved.items[i].was_adopted |=
                text_equal(scheduler->saved.items[i].name, native->name);
    }
    if (scheduler->faults_ended)
        remove_outsiders(scheduler);
}

static uint64_t hash_message(struct arena *arena, uint64_t hash, const void *message)
{
    Bytes bytes = pb_pack(arena, message);
    return hash_bytes(hash, bytes.data, bytes.len);
}

/* Leaves out what the scope lets it, as the Slurm driver does. */
static void narrow(struct arena *arena, struct scheduler *scheduler, enum poll_scope scope,
                   Inventory *inventory)
{
    uint64_t health = 0, load = 0;
    PB_EACH (NodeGroup, group, inventory, groups)
        health = group->unusable[0] ? hash_message(arena, health, group) : health;
    PB_EACH (Native, native, inventory, natives)
        health = native->recurrence ? health : hash_message(arena, health, native);
    PB_EACH (Job, job, inventory, jobs)
        load = job->running ? hash_message(arena, load, job) : load;
    inventory->is_large = scheduler->is_large;
    inventory->is_unchanged = scope == POLL_IF_CHANGED && health == scheduler->health_hash;
    inventory->has_earlier_jobs =
        scope == POLL_FOR_BOOKING && !scheduler->is_large && load == scheduler->load_hash;
    if (inventory->is_unchanged) {
        inventory->n_groups = inventory->n_natives = inventory->n_jobs = 0;
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < inventory->n_jobs; i++)
        if (!inventory->has_earlier_jobs ||
            scheduler->listed_jobs[strtoul(inventory->jobs[i]->id, NULL, 10)])
            inventory->jobs[kept++] = inventory->jobs[i];
    inventory->n_jobs = kept;
    if (inventory->has_earlier_jobs)
        return;
    scheduler->full_polls++;
    scheduler->health_hash = health;
    scheduler->load_hash = load;
    for (size_t i = 0; i < SCHEDULER_JOBS_MAX; i++)
        scheduler->listed_jobs[i] = scheduler->jobs[i].end > host_now(scheduler->host);
}

/* The answer shows the state at the time of the question, however late it comes. */
void scheduler_poll(struct scheduler *scheduler, const Inventory *adopted, enum poll_scope scope)
{
    take_adoptions(scheduler, adopted);
    scheduler->polls++;
    struct host *host = scheduler->host;
    struct world *world = host->world;
    scheduler_advance(scheduler);
    Inventory *inventory = make_inventory(world->scratch, scheduler);
    if (host->has_scheduler && !host->is_like_pbs)
        narrow(world->scratch, scheduler, scope, inventory);
    Bytes bytes = pb_pack(world->scratch, inventory);
    if (host->has_scheduler && world_chance(world, world->fault_rates.scheduler_timeout))
        world_schedule_for_core(host, scheduler_latency(scheduler), on_poll_failed, NULL, 0);
    else
        world_schedule_for_core(host, host->has_scheduler ? scheduler_latency(scheduler) : 0,
                                on_polled, bytes.data, bytes.len);
}

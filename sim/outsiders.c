#include "sim/outsiders.h"

#include <stdio.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "sim/cloud.h"
#include "sim/resources.h"

bool outsiders_book(struct scheduler *scheduler, const char *name, nodemask nodes, int64_t start,
                    int64_t end)
{
    struct host *host = scheduler->host;
    struct native native = {.nodes = nodes,
                            .start = start,
                            .end = end,
                            .users = "outsider",
                            .foreign = true,
                            .first_poll = name ? scheduler->polls + 1 : 0};
    name = name ? name : arena_printf(host->world->scratch, "by hand %u", ++scheduler->outsiders);
    snprintf(native.tag, sizeof native.tag, "%s", name);
    snprintf(native.name, sizeof native.name, "%s", name);
    if (host->world->shares && !native.first_poll && world_chance(host->world, 500)) {
        native.cpus = (uint32_t)world_between(host->world, 1, NODE_CPUS - 1);
        native.seats = (uint32_t)world_between(host->world, 0, 2);
    }
    scheduler_advance(scheduler);
    if (!nodes || scheduler_find_key(scheduler, name) || !resources_allot(scheduler, &native) ||
        !scheduler_is_free(scheduler, &native, false))
        return false;
    TRACE(host->world, host, "has an outsider who books %s as %s",
          host_nodes(host->world->scratch, host, nodes), name);
    host->ever_impaired |= native.seats ? UINT64_MAX : nodes;
    ARENA_PUSH(host->world->arena, scheduler->natives.items, scheduler->natives.count, native);
    return true;
}

void outsiders_remove_lookalikes(struct scheduler *scheduler, bool all)
{
    for (size_t i = scheduler->natives.count; i--;)
        if (scheduler->natives.items[i].first_poll > (all ? 0 : scheduler->polls_shown))
            scheduler_remove(scheduler, &scheduler->natives.items[i]);
}

void outsiders_edit(struct scheduler *scheduler, struct native *native, int64_t seconds)
{
    struct native edited = *native;
    edited.end += seconds;
    edited.is_extended =
        native->maintenance && native->users[0] && (seconds > 0 || native->is_extended);
    edited.is_longer = native->maintenance && (seconds > 0 || native->is_longer);
    if (!seconds && native->users[0])
        snprintf(edited.users, sizeof edited.users, "outsider");
    if (native->foreign || edited.end <= MAX(edited.start, host_now(scheduler->host)) ||
        !scheduler_is_free(scheduler, &edited, false))
        return;
    TRACE(scheduler->host->world, scheduler->host, "has an outsider who changes %s by %+d s",
          native->name, (int)seconds);
    scheduler->host->ever_impaired |= native->nodes;
    *native = edited;
}

static struct job *spare_job(struct scheduler *scheduler)
{
    struct job *job =
        &scheduler->jobs[world_between(scheduler->host->world, 0, SCHEDULER_JOBS_MAX - 1)];
    return job->end > host_now(scheduler->host) ? NULL : job;
}

void outsiders_start_job(struct scheduler *scheduler, int64_t seconds)
{
    struct host *host = scheduler->host;
    struct job *job = spare_job(scheduler);
    int64_t now = host_now(host);
    int node = (int)world_between(host->world, 0, host->node_count - 1);
    struct native room = {.nodes = UINT64_C(1) << node, .start = now, .end = now + seconds};
    scheduler_advance(scheduler);
    for (size_t i = 0; i < scheduler->natives.count; i++) {
        const struct native *native = &scheduler->natives.items[i];
        if ((native->nodes & room.nodes) && native->start <= now && native->users[0] &&
            !native->foreign) {
            memcpy(room.tag, native->tag, sizeof room.tag);
            memcpy(room.name, native->name, sizeof room.name);
            room.end = MIN(room.end, native->end);
            room.cpus = native->cpus;
            room.cores[node] = native->cores[node];
        }
    }
    if (host->world->shares && !room.tag[0] && world_chance(host->world, 500))
        room.cpus = 1;
    if (!job || (!room.tag[0] && !resources_allot(scheduler, &room)) ||
        !scheduler_is_free(scheduler, &room, false) || scheduler->drains[node] ||
        !cloud_take_job(host->cloud, node))
        return;
    *job = (struct job){.nodes = room.nodes,
                        .end = room.end,
                        .cores =
                            room.cpus ? (uint8_t)MAX(room.cores[node] & -room.cores[node], 1) : 0};
    host->ever_impaired |= room.nodes;
    snprintf(job->native, sizeof job->native, "%s", native_key(host, &room));
    job_history_note_start(scheduler, job);
    TRACE(host->world, host, "runs job %d on %s %s", (int)(job - scheduler->jobs),
          host_nodes(host->world->scratch, host, job->nodes), job->native);
}

struct job *outsiders_queue_job(struct scheduler *scheduler, const struct native *native,
                                uint32_t nodes)
{
    struct job *job = spare_job(scheduler);
    if (!job || !native->users[0] || native->foreign)
        return NULL;
    *job = (struct job){.end = TIME_MAX, .waits_for = nodes};
    job->limit = job_names_its_limit((size_t)(job - scheduler->jobs)) ? 100000 : 0;
    snprintf(job->native, sizeof job->native, "%s", native_key(scheduler->host, native));
    TRACE(scheduler->host->world, scheduler->host, "queues job %d in %s",
          (int)(job - scheduler->jobs), job->native);
    return job;
}

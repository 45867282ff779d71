#include "sim/resource_stories.h"

#include <stdio.h>

#include "base/invariant.h"
#include "sim/checker.h"
#include "sim/outsiders.h"
#include "sim/requests.h"
#include "sim/resources.h"
#include "sim/story.h"

static void begin(struct world *world)
{
    world->shares = true;
    for (struct host *host = world->hosts; host < world->hosts + world->host_count; host++) {
        host_crash(host, true);
        host_start(host);
    }
    world_run_for(world, 2000);
}

static Request *share(struct world *world, char *amount, int64_t start, int64_t length)
{
    Request *request = request_create(world, 1, start, length);
    request->create->spec->need->filter->amount = amount;
    return request;
}

static Request *licenses(struct world *world, uint32_t count)
{
    Request *request = request_create(world, 0, 1000, 100);
    request->create->spec->need->licenses = resources_licenses(world->arena, count);
    return request;
}

static const Record *book(struct world *world, const Request *request)
{
    const Reply *reply = finish(world, host_call(&world->hosts[ALPHA], request));
    EXPECT(world, reply->n_records == 1);
    return reply->n_records ? PB_UNPACK(world->arena, record, reply->records[0]) : NULL;
}

void shares_are_packed_and_never_overbooked(struct world *world)
{
    begin(world);
    const struct call *calls[6];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = host_call(&world->hosts[i % 2], share(world, "cpus=2", 1000, 100));
    size_t booked = 0;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        booked += finish(world, calls[i])->n_records;
    EXPECT(world, booked == 4);

    book(world, share(world, "cpus=1", 2000, 100));
    book(world, share(world, "cpus=3", 2000, 100));
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 1, 2000, 100)));
    EXPECT(world, !succeeds(world, ALPHA, share(world, "cpus=1", 2050, 100)));
}

void a_share_changes_its_cores_and_keeps_its_queued_jobs(struct world *world)
{
    struct scheduler *scheduler = world->hosts[ALPHA].scheduler;
    begin(world);
    const Record *first = book(world, share(world, "cpus=2", 100000, 100));
    if (!first || !book(world, share(world, "cpus=2", 100100, 100)))
        return;
    const struct job *job = outsiders_queue_job(scheduler, scheduler_find(scheduler, first->id), 1);
    world_run_for(world, 3000);
    /* Both have the same two cores, one after the other. Crashes interrupt the change of cores. */
    EXPECT(world, succeeds(world, ALPHA, request_extend(world, first->id, 50)));
    for (int64_t moment = 1; moment < 30; moment++) {
        Request *request = request_alter(world, checker_newest(world, first->id));
        request->alter->spec->need->filter->amount = moment % 2 ? "cpus=1" : "cpus=2";
        host_call(&world->hosts[ALPHA], request);
        world_run_for(world, 2 * moment);
        host_crash(&world->hosts[ALPHA], true);
        host_start(&world->hosts[ALPHA]);
        world_run_for(world, 40000);
        const struct native *native = scheduler_find(scheduler, first->id);
        EXPECT(world,
               native && native->end == first->slots[0]->end + 50 && scheduler->natives.count == 2);
        EXPECT(world, native && job && job->end && !job->is_stranded &&
                          text_equal(job->native, native->name));
    }
}

void a_share_that_comes_back_under_its_old_name_is_removed(struct world *world)
{
    struct scheduler *scheduler = world->hosts[ALPHA].scheduler;
    world->settings.names_natives = true;
    begin(world);
    const Record *record = book(world, share(world, "cpus=2", 100000, 100));
    if (!record)
        return;
    struct native old = *scheduler_find(scheduler, record->id);
    Request *request = request_alter(world, checker_newest(world, record->id));
    request->alter->spec->name = "renamed";
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 5000);
    EXPECT(world, scheduler->natives.count == 1 && !text_equal(old.name, "renamed"));
    ARENA_PUSH(world->arena, scheduler->natives.items, scheduler->natives.count, old);
    scheduler->restarts++;
    world_run_for(world, 40000);
    EXPECT(world, scheduler->natives.count == 1 &&
                      text_equal(scheduler->natives.items[0].name, "renamed"));
}

void licenses_are_booked_in_all_partitions_or_in_none(struct world *world)
{
    begin(world);
    const Record *record = book(world, licenses(world, 4));
    EXPECT(world, record && record->slots[0]->n_shards == 2);
    EXPECT(world, !succeeds(world, BETA, licenses(world, 3)));
    EXPECT(world, succeeds(world, BETA, licenses(world, 2)));
}

void a_running_reservation_does_not_follow_its_licenses(struct world *world)
{
    begin(world);
    Request *request = licenses(world, 2), *later = licenses(world, 3);
    request->create->spec->need->min_nodes = request->create->spec->need->max_nodes = 1;
    request->create->slots[0]->start = host_now(&world->hosts[ALPHA]);
    later->create->slots[0]->start = request->create->slots[0]->end;
    later->create->slots[0]->end += 1000;
    later->create->retry_key = later->create->spec->name = "later";
    PB_ADD(world->arena, later->create->spec->need, partitions, "alpha");
    const Record *record = book(world, request);
    world_run_for(world, 5000);
    EXPECT(world, record && book(world, later) &&
                      !succeeds(world, ALPHA, request_extend(world, record->id, 50)));
}

void urgent_work_ends_jobs_only_after_the_commit(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    begin(world);
    const Record *displaced = book(world, request_create(world, 2, 50, 1000));
    Request *urgent = request_create(world, 0, 40, 1000);
    alpha->scheduler->jobs[0] = (struct job){.nodes = 1, .end = host_now(alpha) + 45};
    request_add_share(world, urgent->create->spec->need, "alpha", 2, "");
    urgent->create->spec->over_jobs = urgent->create->spec->over_reservations = true;
    urgent->create->spec->eviction = EVICTION__KILL;
    world_run_for(world, 3000);
    if (!book(world, urgent) || !displaced)
        return;
    world_run_for(world, 25000);
    EXPECT(world, scheduler_runs_job(alpha->scheduler, 0));
    const Record *repaired = checker_newest(world, displaced->id);
    EXPECT(world, !repaired->was_displaced &&
                      text_equal(repaired->slots[0]->shards[0]->partition, "beta"));
    world_run_for(world, 12000);
    EXPECT(world, !scheduler_runs_job(alpha->scheduler, 0));
}

static void run_job(struct scheduler *scheduler, size_t id, const char *tag, nodemask nodes,
                    int64_t seconds)
{
    struct job *job = &scheduler->jobs[id];
    *job = (struct job){.nodes = nodes, .end = host_now(scheduler->host) + seconds};
    snprintf(job->native, sizeof job->native, "%s",
             native_key(scheduler->host, scheduler_find(scheduler, tag)));
    scheduler->host->ever_impaired |= nodes;
}

void busy_nodes_are_replaced_as_far_as_others_are_free(struct world *world)
{
    struct scheduler *scheduler = world->hosts[ALPHA].scheduler;
    begin(world);
    Request *request = request_create(world, 2, 0, 1000);
    request->create->spec->replaces_busy = true;
    const Record *record = book(world, request);
    if (!record)
        return;
    EXPECT(world, scheduler_find(scheduler, record->id)->nodes == 3);
    run_job(scheduler, 0, record->id, 1, 60);
    run_job(scheduler, 1, record->id, 2, 500);
    world_run_for(world, 30000);
    EXPECT(world, scheduler_find(scheduler, record->id)->nodes == 6);
    EXPECT(world, scheduler_runs_job(scheduler, 0) && scheduler_runs_job(scheduler, 1));
    EXPECT(world, !checker_newest(world, record->id)->slots[0]->shards[0]->trouble[0]);

    Request *beside = request_create(world, 0, 0, 10);
    request_add_share(world, beside->create->spec->need, "alpha", 1, "");
    EXPECT(world, !succeeds(world, ALPHA, beside));
    world_run_for(world, 60000);
    EXPECT(world, scheduler_find(scheduler, record->id)->nodes == 5);
}

void floating_maintenance_outlasts_its_window_and_a_lost_disk(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    begin(world);
    Request *request = request_create(world, 0, 0, 100000);
    Spec *spec = request->create->spec;
    spec->kind = KIND__MAINTENANCE;
    spec->floats_ahead = spec->expected_length = 60;
    request_add_share(world, spec->need, "alpha", 0, "alpha-01");
    const Record *record = book(world, request);
    for (int round = 0; record && round < 2; round++) {
        world_run_for(world, 200000);
        const struct native *native = scheduler_find(alpha->scheduler, record->id);
        EXPECT(world, native && native->ahead == 60 && !native->maintenance &&
                          alpha->scheduler->natives.count == 1);
        EXPECT(world, checker_newest(world, record->id)->spec->floats_ahead == 60);
        if (round)
            break;
        host_crash(alpha, false);
        host_replace_disk(alpha, DISK_DECLARED_LOST);
        host_start(alpha);
    }
    EXPECT(world, record && succeeds(world, ALPHA, request_delete(world, record->id)));
    world_run_for(world, 5000);
    EXPECT(world, !alpha->scheduler->natives.count);
}

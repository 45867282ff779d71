#include "sim/cloud_stories.h"

#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/scheduler.h"
#include "sim/story.h"

void back_to_back_reservations_share_instances(struct world *world)
{
    const struct sim_cloud *cloud = world->hosts[ALPHA].cloud;
    EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, 10, 30)) &&
                      succeeds(world, ALPHA, all_of_alpha(world, 40, 30)));
    world_run_for(world, (10 - CLOUD_LEAD - 1) * 1000);
    EXPECT(world, cloud->count == 1);
    world_run_for(world, 60000); /* many times the scheduler's idle limit */
    EXPECT(world, cloud->count == 3 && cloud->instances[1].ended_at == NEVER &&
                      cloud->instances[2].ended_at == NEVER);
}

void rare_polls_lose_no_instance_to_the_idle_limit(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    world->settings.poll_ms = 5 * CLOUD_IDLE_LIMIT * 1000;
    host_crash(alpha, false);
    host_start(alpha);
    world_run_for(world, 2000);
    EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, 0, 300)));
    world_run_for(world, 30000);
    alpha->ever_impaired = 12;
    alpha->scheduler->jobs[0] = (struct job){.nodes = 12, .end = host_now(alpha) + 20};
    world_run_for(world, 120000);
    EXPECT(world, alpha->cloud->count == 3 && alpha->cloud->instances[1].ended_at == NEVER &&
                      alpha->cloud->instances[2].ended_at == NEVER);
}

void an_instance_stays_until_its_job_has_ended(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, 0, 60)));
    world_run_for(world, 30000);
    alpha->ever_impaired = 8;
    alpha->scheduler->jobs[0] = (struct job){.nodes = 8, .end = host_now(alpha) + 100};
    world_run_for(world, 90000);
    EXPECT(world, cloud_problem(alpha->cloud, true) != NULL);
    world_run_for(world, 30000);
    EXPECT(world, cloud_problem(alpha->cloud, true) == NULL);
}

void a_pool_without_capacity_is_repaired_elsewhere(struct world *world)
{
    world->hosts[ALPHA].cloud->full_until = NEVER;
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 8, 0, 1000)));
    EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, 5000, 1000)));
    world_run_for(world, 20000);
    const Record *record = checker_newest(world, ID);
    EXPECT(world, record->slots[0]->n_shards == 3 && record->slots[0]->shards[1]->node_count == 2);
    EXPECT(world, checker_newest(world, "R2.alpha")->stamp->round == 0);
}

static const Slot *first_slot(struct world *world)
{
    return checker_newest(world, ID)->slots[0];
}

void a_failing_listing_degrades_and_is_repaired(struct world *world)
{
    world->hosts[ALPHA].cloud->blind_until = NEVER;
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 8, 20, 1000)));
    EXPECT(world, !first_slot(world)->shards[0]->trouble[0]);
    world_run_for(world, 60000);
    EXPECT(world, strstr(first_slot(world)->shards[0]->trouble, "so says the cloud"));
    Request *request = request_alter(world, checker_newest(world, ID));
    request->alter->spec->need->min_nodes = request->alter->spec->need->max_nodes = 6;
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 60000);
    PB_EACH (Shard, shard, first_slot(world), shards)
        EXPECT(world,
               !shard->trouble[0] && shard->node_count == (shard->partition[0] == 'a' ? 2 : 4));
}

void a_pool_that_never_boots_stops_until_a_reload(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    alpha->cloud->dead_until = NEVER - NEVER % 2;
    EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, 0, 5000)));
    world_run_for(world, 3000);
    EXPECT(world, strstr(first_slot(world)->shards[0]->trouble, "not up yet"));
    world_run_for(world, 300000);
    size_t launched = alpha->cloud->count;
    EXPECT(world, launched < 10 && !cloud_problem(alpha->cloud, true));
    EXPECT(world, strstr(first_slot(world)->shards[0]->trouble, "has stopped starting"));
    alpha->cloud->dead_until = 0;
    host_crash(alpha, false);
    host_start(alpha);
    world_run_for(world, 300000);
    EXPECT(world, alpha->cloud->count == launched);
    host_reconfigure(alpha);
    world_run_for(world, 60000);
    EXPECT(world, !first_slot(world)->shards[0]->trouble[0] && !cloud_problem(alpha->cloud, false));
}

void a_removed_pool_degrades_its_bookings(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, 5000, 100)));
    alpha->cloud->is_left_out = true;
    host_reconfigure(alpha);
    world_run_for(world, 20000);
    EXPECT(world, strstr(first_slot(world)->shards[0]->trouble, "no longer configured"));
    alpha->cloud->is_left_out = false;
    host_reconfigure(alpha);
}

static struct sim_cloud *restart_with_tokens(struct world *world, bool reserves, uint32_t batch_max)
{
    struct host *alpha = &world->hosts[ALPHA];
    host_crash(alpha, false);
    alpha->cloud->has_tokens = true;
    alpha->cloud->reserves = reserves;
    alpha->cloud->batch_max = batch_max;
    host_start(alpha);
    world_run_for(world, 3000);
    return alpha->cloud;
}

void reserved_capacity_outlasts_a_full_cloud_and_goes_back(struct world *world)
{
    struct sim_cloud *cloud = restart_with_tokens(world, true, 1);
    const Reply *reply = finish(world, host_call(cloud->host, all_of_alpha(world, 100, 100)));
    const Record *booked =
        reply->n_records ? PB_UNPACK(world->arena, record, reply->records[0]) : NULL;
    world_run_for(world, 10000);
    EXPECT(world, booked && checker_newest(world, booked->id)->slots[0]->shards[0]->assurance ==
                                SHARD__ASSURANCE__ASSURED);
    cloud->full_until = NEVER;
    world_run_for(world, 110000);
    EXPECT(world, cloud->count == 3 && !cloud_problem(cloud, false));
    world_run_for(world, 120000);
    EXPECT(world, cloud->capacity_count == 1 && !cloud_problem(cloud, true));
}

void a_batch_is_started_once_whenever_the_daemon_crashes(struct world *world)
{
    struct sim_cloud *cloud = restart_with_tokens(world, false, 2);
    for (int64_t pause_ms = 0; pause_ms < 60; pause_ms += 3) {
        size_t before = cloud->count;
        EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, world->now_ms / 1000, 60)));
        while (cloud->count == before && world_advance(world, world->now_ms + 20000))
            continue;
        EXPECT(world, cloud->count == before + 2);
        world_run_for(world, pause_ms);
        host_crash(cloud->host, false);
        host_start(cloud->host);
        world_run_for(world, 20000);
        EXPECT(world, cloud->count == before + 2 && !cloud_problem(cloud, false));
        world_run_for(world, 80000);
    }
}

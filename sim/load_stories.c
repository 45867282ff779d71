#include "sim/load_stories.h"

#include "base/quantity.h"
#include "sim/scheduler.h"
#include "sim/story.h"

/* With the pauses of a site that has not set its own. */
static struct scheduler *make_large(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    world->settings.poll_ms = 2000;
    world->settings.polls_sparingly = alpha->scheduler->is_large = true;
    host_crash(alpha, false);
    host_start(alpha);
    world_run_for(world, 2000);
    return alpha->scheduler;
}

void a_quiet_large_cluster_is_only_checked(struct world *world)
{
    struct scheduler *scheduler = make_large(world);
    unsigned before = scheduler->full_polls;
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 1, HOUR, HOUR)) &&
                      scheduler->full_polls == before);
    world_run_for(world, 10000);
    before = scheduler->full_polls;
    world_run_for(world, 590000);
    EXPECT(world, scheduler->full_polls - before >= 9 && scheduler->full_polls - before <= 10);

    world->hosts[ALPHA].ever_impaired = scheduler->down = 1;
    world_run_for(world, 7000);
    EXPECT(world, scheduler->natives.count == 1 && scheduler->natives.items[0].nodes == 2);
}

void an_old_poll_refuses_no_booking(struct world *world)
{
    struct scheduler *scheduler = world->hosts[ALPHA].scheduler;
    scheduler->jobs[0] = (struct job){.nodes = 1, .end = host_now(scheduler->host) + DAY};
    make_large(world);
    scheduler_end_jobs(scheduler, 0);
    EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, HOUR, HOUR)));
}

void a_job_since_the_last_poll_keeps_its_nodes(struct world *world)
{
    struct scheduler *scheduler = make_large(world);
    scheduler->jobs[0] = (struct job){.nodes = 7, .end = host_now(scheduler->host) + DAY};
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 1, HOUR, HOUR)));
    EXPECT(world, scheduler->natives.count == 1 && scheduler->natives.items[0].nodes == 8);
}

static size_t shards_of_booking(struct world *world, uint32_t nodes, int64_t start)
{
    const Reply *reply =
        finish(world, host_call(world->hosts, request_create(world, nodes, start, HOUR)));
    const Record *record =
        reply->n_records ? PB_UNPACK(world->scratch, record, reply->records[0]) : NULL;
    return record ? record->slots[0]->n_shards : 0;
}

/* Whichever partitions come first, at some hour they are half full while the last is not. */
void a_wave_splits_no_more_than_needed(struct world *world)
{
    world_run_for(world, 2000);
    EXPECT(world, shards_of_booking(world, 8, 100 * HOUR) == 2);
    Request *halves = request_create(world, 0, HOUR, DAY);
    for (size_t i = 0; i + 1 < world->host_count; i++)
        request_add_share(world, halves->create->spec->need, world->hosts[i].name, 2, "");
    EXPECT(world, succeeds(world, ALPHA, halves));
    for (int64_t hour = 1; hour <= (int64_t)world->host_count; hour++)
        EXPECT(world, shards_of_booking(world, 4, hour * HOUR) == 1);
}

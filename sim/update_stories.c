#include "sim/update_stories.h"

#include "sim/ledger.h"
#include "sim/requests.h"
#include "sim/scheduler.h"
#include "sim/story.h"

#define UPDATE "M1.alpha"
#define YEARS_SECONDS 400000000

static Request *maintenance(struct world *world, int64_t length)
{
    Request *request = request_create(world, 0, world->now_ms / 1000, length);
    request->create->spec->kind = KIND__MAINTENANCE;
    request->create->spec->need->whole = true;
    return request;
}

static void start_update(struct world *world, uint32_t at_a_time)
{
    Request *request = maintenance(world, YEARS_SECONDS);
    request->create->spec->when_idle = true;
    request->create->spec->rolling = at_a_time;
    request->create->spec->action = "reboot";
    EXPECT(world, succeeds(world, ALPHA, request));
}

static const Record *newest(struct world *world)
{
    const Record *record = ledger_track(world->checker, UPDATE)->newest;
    return record ? record : PB_NEW(world->arena, record);
}

static nodemask done_in(struct world *world, size_t host)
{
    PB_EACH (UpdatePart, part, newest(world)->update, parts)
        if (text_equal(part->partition, world->hosts[host].name))
            return host_mask(&world->hosts[host], part->done);
    return 0;
}

static bool is_all_done(struct world *world)
{
    bool all = newest(world)->phase == PHASE__FINISHED;
    for (size_t i = 0; i < world->host_count; i++)
        all &= done_in(world, i) == host_all_nodes(&world->hosts[i]);
    return all;
}

static void run_job(struct world *world, size_t host, int node, int64_t seconds)
{
    struct host *place = &world->hosts[host];
    place->scheduler->jobs[node] =
        (struct job){.nodes = UINT64_C(1) << node, .end = host_now(place) + seconds};
}

void an_update_goes_on_after_any_crash(struct world *world)
{
    start_update(world, 4);
    for (size_t crashes = 0; crashes < 200 && newest(world)->phase == PHASE__LIVE; crashes++) {
        struct host *host = &world->hosts[crashes % world->host_count];
        world_run_for(world, world_between(world, 100, 2500));
        host_crash(host, crashes % 2);
        world_run_for(world, world_between(world, 1, 2000));
        host_start(host);
    }
    uint64_t paths[PATH_COUNT] = {0};
    world_add_paths(world, paths);
    EXPECT(world, is_all_done(world) && paths[PATH_ACTION_REPEATED] && paths[PATH_OWNER_REPLACED]);
}

void an_update_waits_for_jobs_and_reservations(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    Request *booking = request_create(world, 1, 5, 200);
    request_add_share(world, booking->create->spec->need, "alpha", 0, "alpha-04");
    run_job(world, ALPHA, 0, 100);
    EXPECT(world, succeeds(world, BETA, booking));
    start_update(world, 2);
    world_run_for(world, 90000);
    EXPECT(world, done_in(world, ALPHA) == 6 && alpha->scheduler->drains[0] &&
                      !alpha->scheduler->drains[3]);
    world_run_for(world, 60000);
    EXPECT(world, done_in(world, ALPHA) == 7 && !(alpha->scheduler->ever_drained & 8));
    world_run_for(world, 70000);
    EXPECT(world, is_all_done(world));
}

void an_update_stops_when_nodes_fail(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    world->fault_rates.action_failure = 1000;
    start_update(world, 2);
    world_run_for(world, 60000);
    EXPECT(world, newest(world)->update->is_stopped && newest(world)->update->last_turn == 2);

    /* Now the actions succeed, but the checks after them do not. */
    world->fault_rates.action_failure = 0;
    for (int sick = 1; sick >= 0; sick--) {
        alpha->sick = sick ? 3 : 0;
        Request *request = request_alter(world, newest(world));
        request->alter->resumes = true;
        EXPECT(world, succeeds(world, ALPHA, request));
        world_run_for(world, 60000);
        EXPECT(world, sick ? newest(world)->update->is_stopped && !done_in(world, ALPHA)
                           : is_all_done(world));
    }
}

static void release_first_node(struct world *world)
{
    Request *request = request_alter(world, newest(world));
    Share *share = PB_NEW(world->arena, share);
    share->hosts = "alpha-01";
    PB_ADD(world->arena, request->alter, release, share);
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 60000);
}

void a_held_node_returns_only_by_a_persons_word(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    Request *request = maintenance(world, 5000);
    request->create->spec->when_idle = request->create->spec->until_released = true;
    request->create->spec->rolling = 3;
    request->create->spec->action = "reboot";
    /* The third node's turn would outlast the update. */
    run_job(world, ALPHA, 2, 2000);
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 30000);
    alpha->sick = 1;
    release_first_node(world);
    EXPECT(world, alpha->scheduler->update_drains[0] == NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED);
    alpha->sick = 0;
    release_first_node(world);
    EXPECT(world, !alpha->scheduler->update_drains[0] && !(alpha->scheduler->ever_drained & 4));
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, UPDATE)));
    world_run_for(world, 60000);
    EXPECT(world, alpha->scheduler->update_drains[1] == NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED);
}

void maintenance_starts_when_the_jobs_have_ended(struct world *world)
{
    run_job(world, ALPHA, 0, 300);
    run_job(world, BETA, 1, 500);
    Request *request = maintenance(world, 100);
    request->create->earliest = true;
    EXPECT(world, succeeds(world, ALPHA, request));
    EXPECT(world, newest(world)->slots[0]->start == world->hosts[BETA].scheduler->jobs[1].end);
    scheduler_end_jobs(world->hosts[BETA].scheduler, 1);
    request = request_alter(world, newest(world));
    request->alter->earliest = true;
    request->alter->slots[0]->start -= 500;
    request->alter->slots[0]->end -= 500;
    EXPECT(world, succeeds(world, BETA, request));
    EXPECT(world, newest(world)->slots[0]->start == world->hosts[ALPHA].scheduler->jobs[0].end);
}

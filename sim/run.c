#include "sim/run.h"

#include "base/hash.h"
#include "base/invariant.h"
#include "plan/record.h"
#include "sim/cloud.h"
#include "sim/host.h"
#include "sim/ledger.h"
#include "sim/requests.h"
#include "sim/scheduler.h"
#include "sim/settled.h"
#include "sim/views.h"
#include "sim/workload.h"

#define CHECK_MS 100
#define STALE_POLL_MS INT64_C(40000)
#define SETTLE_MS 180000

#define CLOUD_TROUBLE_MS 40000
#define FORGET_MS 900000

static char *draw_layout(struct arena *arena, uint64_t *random, size_t peers)
{
    static const char *const names[] = {"alpha",   "beta", "gamma", "delta",
                                        "epsilon", "zeta", "eta"};
    static const char *const kinds[] = {"s", "sq", "sq", "sp"};
    static const size_t usual_sizes[] = {1, 2, 3, 3, 3, 4, 4, 5, 5, 5, 7};
    size_t count =
        peers ? peers : usual_sizes[random_between(random, 0, COUNT_OF(usual_sizes) - 1)];
    /* Only a site of this size asks for offers in waves. */
    count = !peers && random_between(random, 0, 49) == 0 ? 12 : count;
    int64_t schedulers = random_between(random, 0, 3);
    bool hooks = random_between(random, 0, 3) == 0;
    bool clouds = random_between(random, 0, 2) == 0, checks = random_between(random, 0, 5) == 0;
    struct text text = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        bool is_witness = i > 1 && random_between(random, 0, 9) == 0;
        bool has_scheduler = !is_witness && i < 16 && random_between(random, 1, 5) <= schedulers;
        bool has_node_features = !is_witness && i < 16 && random_between(random, 0, 1);
        text_addf(&text, "%s:%d%s%s%s%s%s ",
                  count <= COUNT_OF(names) ? names[i] : arena_printf(arena, "p%zu", i + 1),
                  is_witness ? 0 : (int)random_between(random, 3, 8),
                  !has_scheduler ? "" : kinds[random_between(random, 0, COUNT_OF(kinds) - 1)],
                  hooks ? "h" : "", has_node_features && clouds ? "c" : "",
                  has_node_features && checks ? "k" : "",
                  has_node_features && random_between(random, 0, 19) == 0 ? "o" : "");
    }
    return text.bytes;
}

static void on_peer_added(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)data;
    (void)size;
    host->knows_members = world->host_count;
    if (!host->retired)
        host_reconfigure(host);
}

static void set_up(struct world *world)
{
    struct core_config *settings = &world->settings;
    settings->jury_size = world->host_count >= 5 && world_chance(world, 200) ? 5 : 3;
    settings->history = world_chance(world, 500) ? 2 : 5;
    settings->horizon = 10;
    settings->poll_ms = 1000;
    settings->polls_sparingly = world->host_count % 2;
    settings->audit_ms = 12000;
    settings->clock_patience_ms = 20000;
    settings->step_bytes = world_chance(world, 200) ? (size_t)world_between(world, 1, 30000) : 0;
    settings->gap = world_chance(world, 100);
    settings->spread = world_chance(world, 100);
    settings->names_natives = world_chance(world, 600);
    settings->repair_ahead = world_chance(world, 500) ? 0 : 1000;
    world->has_users = world_chance(world, 300);
    world->selects = world_chance(world, 200);
    world->shares = world_chance(world, 300);
    bool adds_peer = world->host_count > 2 && world->host_count < 8 && world_chance(world, 100);
    for (size_t i = 0; i < world->host_count; i++) {
        if (adds_peer && i + 1 < world->host_count) {
            world->hosts[i].knows_members--;
            world_schedule(world, world_between(world, 100, 6000), on_peer_added, &world->hosts[i],
                           NULL, 0);
        }
        world->hosts[i].scheduler->history =
            (struct job_history){.random = world->random + i, .has_faults = true};
        world->hosts[i].scheduler->is_large = world_chance(world, 200);
        struct sim_cloud *cloud = world->hosts[i].cloud;
        cloud->is_limited = cloud->has_tokens && world_chance(world, 500);
        cloud->reserves = cloud->has_tokens && world_chance(world, 500);
        cloud->batch_max = cloud->has_tokens ? (uint32_t)world_between(world, 1, 3) : 1;
        host_start(&world->hosts[i]);
    }
    world_run_for(world, 20);
}

static void run_with_faults(struct world *world, struct faults *faults)
{
    int64_t actions = world_chance(world, 30) ? 60 : world_between(world, 4, 14);
    int fault_share = (int)world_between(world, 200, 900);
    faults_draw(world, faults);
    for (int64_t i = 0; i < actions; i++) {
        if (world_chance(world, fault_share))
            faults_inject(world, faults);
        workload_act(world);
        world_run_for(world, world_chance(world, 600) ? world_between(world, 0, 25)
                                                      : world_between(world, 25, 900));
    }
    bool has_cloud = false;
    for (size_t i = 0; i < world->host_count; i++)
        has_cloud |= world->hosts[i].pool_nodes != 0;
    /* Instances come and go more slowly than records. */
    for (int64_t i = has_cloud ? world_between(world, 0, 10) : 0; i > 0; i--) {
        faults_inject(world, faults);
        if (world_chance(world, 300))
            workload_act(world);
        world_run_for(world, world_between(world, 100, 2500));
    }
    world_run_for(world, world_between(world, 0, 1500));
    faults_stop(world, faults);
    world_run_for(world, 250); /* until a write that found the disk full is tried again */
}

/* An operator would, since a pool may have given up. */
static void resume_pools(struct world *world)
{
    for (struct host *host = world->hosts; host < world->hosts + world->host_count; host++)
        if (host->pool_nodes && !host->retired)
            host_reconfigure(host);
}

/* Only the clouds go on failing. Whatever resv then calls running must have its nodes. */
static void run_with_failing_clouds(struct world *world)
{
    int64_t until = world->now_ms + CLOUD_TROUBLE_MS;
    struct host *host = world->hosts;
    while (host < world->hosts + world->host_count && (!host->pool_nodes || host->retired))
        host++;
    if (host == world->hosts + world->host_count || world_chance(world, 600))
        return;
    struct sim_cloud *cloud = host->cloud;
    int64_t *const troubles[] = {&cloud->full_until, &cloud->blind_until, &cloud->dead_until},
                   *trouble = troubles[world_between(world, 0, 2)];
    *trouble = until + world_between(world, 1, 2);
    Request *request =
        request_create(world, 0, world_time_ms(world) / 1000 + world_between(world, 0, 3), 100);
    request_add_share(world, request->create->spec->need, host->name, 0,
                      host_nodes(world->arena, host, host->pool_nodes));
    host_call(host, request);
    if (trouble != &cloud->blind_until)
        cloud_take_one_away(cloud);
    world_run_for(world, CLOUD_TROUBLE_MS);
    const char *problem = settled_running_problem(world, host, until - CLOUD_TROUBLE_MS / 2);
    if (problem)
        world_violate(world, "%s", problem);
    *trouble = 0;
    resume_pools(world);
}

static void wait_until(struct world *world, const char *(*find_problem)(struct world *),
                       int64_t limit_ms)
{
    const char *problem = NULL;
    for (int64_t waited = 0; !world->violation[0] && (problem = find_problem(world));
         waited += CHECK_MS + waited / 10) {
        if (waited > limit_ms)
            world_violate(world, "%s, %d s after the faults stopped", problem,
                          (int)(waited / 1000));
        world_run_for(world, CHECK_MS + waited / 10);
        updates_resume_failed_nodes(world);
    }
}

static struct host *any_live_host(struct world *world)
{
    struct host *host = &world->hosts[world_between(world, 0, (int64_t)world->host_count - 1)];
    return host->core ? host : any_live_host(world);
}

static const char *no_open_calls(struct world *world)
{
    for (size_t i = 0; i < world->host_count; i++)
        if (!world->hosts[i].retired &&
            (!world->hosts[i].core || world->hosts[i].knows_members < world->host_count))
            return "a host is down, or has an old cluster file";
        else if (world->checker->disk_was_lost &&
                 world->hosts[i].scheduler->hangs_end_at + CHECK_MS > world->now_ms)
            return "a scheduler still hangs, and may yet do what a lost disk asked of it";
        else if (world->hosts[i].old_incarnation)
            return "promise 3: a host has not found out that its disk is an old copy";
    return world->open_calls ? "a request has no answer" : NULL;
}

/* A retry or a lost disk may bring up another reservation late, so the list is made again each
 * time. */
static const char *delete_what_is_left(struct world *world)
{
    struct words ids = world->open_calls ? (struct words){0} : settled_live_ids(world);
    for (size_t i = 0; i < ids.count; i++)
        host_call(any_live_host(world), request_delete(world, ids.items[i]));
    return world->open_calls ? "promise 4: a reservation cannot be deleted" : settled_empty(world);
}

/* A reservation that was lost with its jury cannot be deleted, so its issuer waits for its end. */
static int64_t time_to_forget(const struct world *world)
{
    int64_t ms = FORGET_MS;
    for (const struct tracked_id *id = world->checker->ids; id; id = id->hh.next)
        if (id->jury_was_lost && id->newest && id->newest->n_slots)
            ms = MAX(ms, (record_end(id->newest) - host_now(&world->hosts[0])) * 1000 + SETTLE_MS);
    return ms;
}

/* Removes them as an operator would, by hand. */
static void remove_orphans(struct scheduler *scheduler)
{
    for (size_t i = scheduler->natives.count; i--;)
        if (scheduler_is_orphan(scheduler, &scheduler->natives.items[i]))
            scheduler_remove(scheduler, &scheduler->natives.items[i]);
}

static void book_everything(struct world *world)
{
    for (size_t i = 0; i < world->host_count; i++)
        remove_orphans(world->hosts[i].scheduler);
    updates_resume_failed_nodes(world);
    uint32_t nodes = 0;
    for (size_t i = 0; i < world->host_count; i++)
        nodes += world->hosts[i].retired ? 0 : world->hosts[i].node_count;
    if (!nodes || world->violation[0])
        return;
    const struct call *call = NULL;
    /* A slow poll is reused for some seconds, and may still show a fault. */
    for (int attempt = 0; attempt < 2 && (!call || (call->reply && call->reply->failure->status));
         attempt++) {
        world_run_for(world, attempt * STALE_POLL_MS);
        Request *request = request_create(world, nodes, world->now_ms / 1000, 1000);
        PB_ADD(world->arena, request->create->spec->need->filter, tolerate, "*");
        call = host_call(any_live_host(world), request);
        while (!call->reply && world_advance(world, world->now_ms + SETTLE_MS))
            continue;
    }
    if (!call->reply || call->reply->failure->status)
        world_violate(world, "promise 7: at the end the whole machine cannot be booked: %s",
                      call->reply ? call->reply->failure->code : "no answer");
}

static void add_up(const struct world *world, const struct faults *faults, struct tally *tally)
{
    tally->runs++;
    tally->steps += world->steps;
    tally->simulated_ms += (uint64_t)world->now_ms;
    tally->requests += world->call_count;
    for (size_t i = 0; i < world->call_count; i++) {
        Failure__Status status = world->calls[i]->reply ? world->calls[i]->reply->failure->status
                                                        : FAILURE__STATUS__UNKNOWN;
        ++*(!status                              ? &tally->succeeded
            : status == FAILURE__STATUS__UNKNOWN ? &tally->unknown
                                                 : &tally->refused);
    }
    world_add_paths(world, tally->paths);
    for (size_t i = 0; i < FAULT_COUNT; i++)
        tally->faults[i] += faults->counts[i];
}

bool run_once(uint64_t seed, struct run_options options, struct tally *tally, char violation[512])
{
    struct arena *arena = arena_create();
    uint64_t random = hash_bytes(0, "run", 3) ^ seed;
    const char *layout = draw_layout(arena, &random, options.peers);
    struct world *world = world_create(random_next(&random), layout);
    struct faults faults;
    world->traces = options.traces;
    TRACE(world, NULL,
          "the site is %.400s(nodes; s: scheduler, p: like PBS, q: queues, h: hooks, c: cloud, k: "
          "checks, o: "
          "observes)",
          layout);
    set_up(world);
    run_with_faults(world, &faults);
    wait_until(world, no_open_calls, SETTLE_MS);
    resume_pools(world);
    wait_until(world, settled_in_agreement, SETTLE_MS);
    run_with_failing_clouds(world);
    wait_until(world, settled_in_agreement, SETTLE_MS);
    views_check(world, any_live_host(world));
    TRACE(world, NULL, "all is in agreement; everything is deleted");
    world->clients_left = true;
    for (size_t i = 0; i < world->host_count; i++)
        world->hosts[i].scheduler->banned[0] = '\0';
    wait_until(world, delete_what_is_left, time_to_forget(world));
    TRACE(world, NULL, "nothing is left");
    job_history_check(world);
    book_everything(world);
    add_up(world, &faults, tally);
    memcpy(violation, world->violation, sizeof world->violation);
    world_destroy(world);
    arena_destroy(arena);
    return !violation[0];
}

#include "sim/world.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/invariant.h"
#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/host.h"
#include "sim/scheduler.h"

struct sim_event {
    struct heap_node node;
    sim_event_fn *act;
    struct host *host;
    bool for_core;
    uint64_t life;
    size_t size;
    _Alignas(8) char data[];
};

static void lay_out(struct world *world, struct host *host, char *text)
{
    snprintf(host->name, sizeof host->name, "%s", strsep(&text, ":"));
    INVARIANT(text != NULL);
    host->world = world;
    host->index = (size_t)(host - world->hosts);
    host->node_count = (uint32_t)strtoul(text, &text, 10);
    INVARIANT(host->node_count <= SIM_NODES_MAX);
    host->has_scheduler = strchr(text, 's');
    host->has_hooks = strchr(text, 'h');
    host->knows_members = world->host_count;
    host->has_checks = strchr(text, 'k');
    host->observes = strchr(text, 'o');
    host->has_queues = strchr(text, 'q');
    host->is_like_pbs = strchr(text, 'p');
    host->pool_nodes = strchr(text, 'c') ? host_all_nodes(host) & ~(host_all_nodes(host) >> 2) : 0;
    host->scheduler = scheduler_create(host);
    host->cloud = cloud_create(host);
}

struct world *world_create(uint64_t seed, const char *layout)
{
    struct arena *arena = arena_create();
    struct world *world = ARENA_NEW(arena, struct world);
    struct words hosts = text_split(arena, layout, " ");
    *world = (struct world){.arena = arena,
                            .scratch = arena_create(),
                            .random = seed,
                            .now_ms = 1,
                            .host_count = hosts.count};
    world->hosts = ARENA_ARRAY(arena, struct host, hosts.count);
    world->cut = arena_alloc(arena, hosts.count * hosts.count);
    world->settings = (struct core_config){.jury_size = 3,
                                           .history = 3600,
                                           .horizon = 60,
                                           .poll_ms = 500,
                                           .command_ms = 4000,
                                           .audit_ms = 600000,
                                           .clock_patience_ms = 120000,
                                           .gateway = PB_NEW(arena, gateway)};
    for (size_t i = 0; i < hosts.count; i++)
        lay_out(world, &world->hosts[i], hosts.items[i]);
    world->checker = checker_create(world);
    return world;
}

void world_destroy(struct world *world)
{
    for (size_t i = 0; i < world->host_count; i++)
        host_release(&world->hosts[i]);
    for (struct heap_node *node; (node = heap_take(&world->events, NEVER));)
        free(CONTAINER_OF(node, struct sim_event, node));
    checker_destroy(world->checker);
    heap_release(&world->events);
    heap_release(&world->ticks);
    arena_destroy(world->scratch);
    arena_destroy(world->arena);
}

struct host *world_host(struct world *world, const char *name)
{
    for (size_t i = 0; i < world->host_count; i++)
        if (text_equal(world->hosts[i].name, name))
            return &world->hosts[i];
    return NULL;
}

static struct sim_event *schedule(struct world *world, int64_t delay_ms, sim_event_fn *act,
                                  struct host *host, const void *data, size_t size)
{
    struct sim_event *sim_event = must_realloc(NULL, sizeof *sim_event + size);
    *sim_event =
        (struct sim_event){.act = act, .host = host, .life = host ? host->life : 0, .size = size};
    if (size)
        memcpy(sim_event->data, data, size);
    heap_set(&world->events, &sim_event->node, world->now_ms + delay_ms);
    return sim_event;
}

void world_schedule(struct world *world, int64_t delay_ms, sim_event_fn *act, struct host *host,
                    const void *data, size_t size)
{
    schedule(world, delay_ms, act, host, data, size);
}

void world_schedule_for_core(struct host *host, int64_t delay_ms, sim_event_fn *act,
                             const void *data, size_t size)
{
    schedule(host->world, delay_ms, act, host, data, size)->for_core = true;
}

static void run_event(struct world *world, struct sim_event *sim_event)
{
    struct host *host = sim_event->host;
    bool is_void = sim_event->for_core && (!host->core || host->life != sim_event->life);
    if (sim_event->for_core && !is_void && host->paused_until > world->now_ms) {
        heap_set(&world->events, &sim_event->node, host->paused_until);
        return;
    }
    if (!is_void)
        sim_event->act(world, host, sim_event->data, sim_event->size);
    free(sim_event);
}

bool world_advance(struct world *world, int64_t until_ms)
{
    const struct heap_node *tick = heap_first(&world->ticks), *other = heap_first(&world->events);
    bool is_tick = tick && (!other || tick->key < other->key);
    struct heap_node *node =
        world->violation[0] ? NULL : heap_take(is_tick ? &world->ticks : &world->events, until_ms);
    if (!node) {
        world->now_ms = world->violation[0] ? world->now_ms : MAX(world->now_ms, until_ms);
        return false;
    }
    world->now_ms = MAX(world->now_ms, node->key);
    arena_reset(world->scratch);
    if (is_tick)
        host_tick(CONTAINER_OF(node, struct host, tick));
    else
        run_event(world, CONTAINER_OF(node, struct sim_event, node));
    return true;
}

void world_run_for(struct world *world, int64_t duration_ms)
{
    int64_t until_ms = world->now_ms + duration_ms;
    while (world_advance(world, until_ms))
        continue;
}

bool world_chance(struct world *world, int thousandths)
{
    return thousandths > 0 && world_between(world, 0, 999) < thousandths;
}

int64_t world_between(struct world *world, int64_t low, int64_t high)
{
    return random_between(&world->random, low, high);
}

void world_violate(struct world *world, const char *format, ...)
{
    if (world->violation[0])
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(world->violation, sizeof world->violation, format, arguments);
    va_end(arguments);
    TRACE(world, NULL, "VIOLATION: %s", world->violation);
}

void world_trace(struct world *world, const struct host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%8.3f  %-8s %s\n", (double)world->now_ms / 1000, host ? host->name : "",
           text_escape(world->scratch, arena_vprintf(world->scratch, format, arguments), ""));
    va_end(arguments);
}

void world_add_paths(const struct world *world, uint64_t paths[PATH_COUNT])
{
    for (size_t k = 0; k < PATH_COUNT; k++) {
        paths[k] += world->paths[k];
        for (size_t i = 0; i < world->host_count; i++)
            paths[k] += world->hosts[i].core ? core_paths(world->hosts[i].core)[k] : 0;
    }
}

nodemask host_mask(const struct host *host, const char *list)
{
    struct words names = hostlist_names(host->world->scratch, list);
    size_t length = strlen(host->name);
    nodemask mask = 0;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t number;
        if (text_starts(names.items[i], host->name) && names.items[i][length] == '-' &&
            text_to_number(names.items[i] + length + 1, SIM_NODES_MAX, &number) && number)
            mask |= UINT64_C(1) << (number - 1);
    }
    return mask;
}

char *host_nodes(struct arena *arena, const struct host *host, nodemask mask)
{
    struct words names = {0};
    size_t length = strlen(host->name);
    for (int k = 1; mask; k++, mask >>= 1) {
        if (!(mask & 1))
            continue;
        char *name = arena_alloc(arena, length + sizeof "-01");
        memcpy(name, host->name, length);
        memcpy(name + length, (char[]){'-', (char)('0' + k / 10), (char)('0' + k % 10)}, 3);
        words_add(arena, &names, name);
    }
    return hostlist_fold(arena, names, HOSTLIST_SHORT);
}

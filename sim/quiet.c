#include "sim/quiet.h"

#include "sim/host.h"

#define SETTLE_MS 10000
#define WATCH_MS 10000

double quiet_messages_per_peer_second(size_t peers)
{
    struct arena *arena = arena_create();
    struct text layout = {.arena = arena};
    for (size_t i = 0; i < peers; i++)
        text_addf(&layout, "peer%zu:4 ", i);
    struct world *world = world_create(1, layout.bytes);
    for (size_t i = 0; i < peers; i++)
        host_start(&world->hosts[i]);
    world_run_for(world, SETTLE_MS);
    uint64_t before = world->envelopes;
    world_run_for(world, WATCH_MS);
    double rate = (double)(world->envelopes - before) * 1000 / WATCH_MS / (double)peers;
    world_destroy(world);
    arena_destroy(arena);
    return rate;
}

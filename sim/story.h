/* What the scripted stories have in common. */
#pragma once

#include "sim/host.h"

#define ID "R1.alpha"
#define EXPECT(world, condition) \
    ((condition) \
         ? (void)0 \
         : world_violate(world, "line %d of the story: expected %s", __LINE__, #condition))

enum {
    ALPHA,
    BETA,
    GAMMA,
    DELTA
};

static inline const Reply *finish(struct world *world, const struct call *call)
{
    while (!call->reply && world_advance(world, world->now_ms + 200000))
        continue;
    return call->reply ? call->reply : PB_NEW(world->arena, reply);
}

static inline bool succeeds(struct world *world, size_t host, const Request *request)
{
    return finish(world, host_call(&world->hosts[host], request))->n_records == 1;
}

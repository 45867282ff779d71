/* What the scripted stories have in common. */
#pragma once

#include "sim/host.h"
#include "sim/network.h"
#include "sim/requests.h"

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

static inline Request *all_of_alpha(struct world *world, int64_t start, int64_t length)
{
    Request *request = request_create(world, 1, start, length);
    request_add_share(world, request->create->spec->need, "alpha", 4, "");
    return request;
}

/* Only these hosts, given by their first letters, can reach each other. */
static inline void connect_only(struct world *world, const char *letters)
{
    network_heal(world);
    for (size_t i = 0; i < world->host_count; i++)
        if (!strchr(letters, world->hosts[i].name[0]))
            network_isolate(&world->hosts[i]);
}

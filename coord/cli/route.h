/* Where a reservation's jobs can go. */
#pragma once

#include "cli/cli.h"

/* One native of one shard. A job runs within one. */
struct target {
    const Shard *shard;
    const Survey *survey; /* NULL if its partition gave no answer */
    char *native, *nodes;
    uint32_t node_count, usable_count;
    char *job; /* once one is submitted */
};

struct routes {
    const Record *record;
    const Slot *slot;
    struct target *targets;
    size_t count;
};

/* Of the reservation that the first argument names, within --partitions. Fails the run if there are
 * none. */
struct routes route_find(struct cli *cli);

bool target_is_ready(const struct target *target);

/* The best for a job of so many nodes, on these hosts if they are not NULL. Fails the run if none
 * fits. */
struct target *route_choose(struct cli *cli, struct routes routes, uint32_t nodes,
                            const char *hosts);

json_object *render_target(const struct target *target);

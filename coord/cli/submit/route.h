/* Where a reservation's jobs can go. */
#pragma once

#include "cli/cli.h"
#include "cli/submit/needs.h"

/* One native of one shard. A job runs within one. */
struct target {
    const Shard *shard;
    const JobReport *report; /* NULL if its partition gave no answer */
    char *native, *nodes;
    uint32_t node_count, usable_count;
    /* Those of the job, as this target's scheduler reads it: one for each component. */
    const struct job_needs *needs;
    size_t component_count;
    char *queue;   /* where the job goes; NULL if that is left to the scheduler */
    bool is_short; /* the job fits only once the nodes that are out of order are back */
    char *job;     /* once one is submitted */
};

struct routes {
    const Record *record;
    const Slot *slot;
    struct target *targets;
    size_t count;
};

/* The targets of the reservation that the first argument names, within --partitions. It ends the
 * command if there are none. */
struct routes route_find(struct cli *cli);

bool target_is_ready(const struct target *target);

/* A copy of each target for each of its queues that can take its `needs`, the best first. It ends
 * the command with an error if there are none. */
struct routes route_rank(struct cli *cli, struct routes routes);

/* Says so if the job has to wait for nodes that are out of order. */
void target_warn_if_short(struct cli *cli, const struct target *target);

json_object *render_target(const struct target *target);

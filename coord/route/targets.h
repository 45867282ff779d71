/* Where a reservation's jobs can go, and which place is best for a job. Pure. Results live in the
 * arena. */
#pragma once

#include "route/needs.h"

/* One native of one shard. A job runs within one. */
struct target {
    const Shard *shard;
    const JobReport *report; /* NULL if its partition gave no answer */
    char *native, *nodes;
    uint32_t node_count, usable_count;
    /* Those of the job, as this target's scheduler reads it: one for each component. */
    const struct job_needs *needs;
    size_t component_count;
    char *queue;    /* where the job goes; NULL if that is left to the scheduler */
    bool is_short;  /* the job fits only once the nodes that are out of order are back */
    bool overflows; /* the job does not fit, but the reservation is flexible */
    char *job;      /* once one is submitted */
};

struct routes {
    const Record *record;
    const Slot *slot;
    struct target *targets;
    size_t count;
};

/* Adds a target for each native of the shard. `reply` answers a job query. */
void routes_add_shard(struct arena *arena, struct routes *routes, const Reply *reply,
                      const Shard *shard);

/* Its partition has answered, and its scheduler has the reservation. */
bool target_is_ready(const struct target *target);

/* Its jobs are sent to a queue that has the native's name. */
bool target_is_queue(const struct target *target);

/* Where a job with its `needs` may go, the best first. Each item is a list with commas between, or
 * NULL to leave the choice to the scheduler. */
struct words target_queues(struct arena *arena, const struct target *target);

/* A copy of each target for each of its queues that can take its `needs`, the best first. `home` is
 * the partition to prefer among equals. Adds a line to `reasons` for each one that is left out. */
struct routes routes_rank(struct arena *arena, struct routes routes, const char *home,
                          struct text *reasons);

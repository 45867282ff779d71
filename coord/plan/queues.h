/* Finds the queues through which a reservation's jobs can reach its nodes. A job runs within one
 * queue. It has no side effects. */
#pragma once

#include "plan/machine.h"

struct open_queue {
    const Queue *queue;
    const nodeset *nodes;
    bool is_default;
};

/* Borrowed from the machine. With `count` 0 and no `reach`, the scheduler has no queues. */
struct queues {
    struct open_queue *items; /* the most suitable for the job first */
    size_t count;
    nodeset *reach;   /* the nodes of all of them */
    nodeset *stopped; /* the nodes among those that are only in stopped queues */
};

/* Returns the queues that the filter and the admission allow, for a job of that size and length.
 * `admission` may be NULL. */
struct queues queues_open(struct arena *arena, const struct machine *machine, const Filter *filter,
                          const Admission *admission, uint32_t nodes, int64_t seconds);

/* Picks few queues that together reach these nodes, the one with the most of them first. On a tie
 * it prefers a queue in `present`. */
struct words queues_cover(struct arena *arena, const struct queues *queues, const nodeset *nodes,
                          struct words present);

/* The nodes of the queues with these names; with `running_only`, of those that are not stopped. */
nodeset *queues_nodes(struct arena *arena, const struct machine *machine, struct words names,
                      bool running_only);

/* The most of these nodes that one job can have through one of these queues; 0 if that is all. */
uint32_t queues_largest_job(const struct machine *machine, struct words names,
                            const nodeset *nodes);

/* Why no open queue reaches these nodes: "2 are in queue condo, which is closed: ...". */
char *queues_explain(struct arena *arena, const struct machine *machine, const Admission *admission,
                     const nodeset *nodes);

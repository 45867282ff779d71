/* This peer's own nodes: their calendar, the claims in it, and the scheduler behind it. DESIGN.md,
 * "The claim rule" and "Schedulers are reconciled". */
#pragma once

#include "plan/calendar.h"
#include "plan/machine.h"
#include "runtime/context.h"

/* Callbacks into the nodes layer. */
struct partition_hooks {
    /* Claims have changed, or the scheduler has been polled. */
    void (*on_change)(struct core *core);
    /* The nodes that fail a health check, as an overlay in the step's arena. */
    NodeGroup *(*unhealthy_nodes)(struct core *core);
    /* Returns those of the nodes that are cloud nodes and not up for a reservation with that start,
     * in the step's arena. With NEVER, returns all cloud nodes among them. */
    nodeset *(*nodes_not_ready)(struct core *core, const nodeset *nodes, int64_t start);
    /* Fills in the shard's fields about its cloud nodes. Returns why they are late, if they are. */
    struct words (*describe_cloud)(struct core *core, const struct occupant *claim, Shard *shard);
    /* Whether pools, checks or updates go by what the polls show of the nodes. */
    bool (*follows_nodes)(const struct core *core);
};

/* Borrows the hooks. */
void partition_create(struct core *core, const struct partition_hooks *hooks);

/* All entries, and the obstacles that others have added, must be gone. */
void partition_destroy(struct core *core);

/* Starts the first poll. Call it once the store is loaded. */
void partition_start(struct core *core);

bool partition_load_nodes(struct core *core, const char *name, Bytes value);

const struct machine *partition_machine(const struct core *core);
const struct calendar *partition_calendar(const struct core *core);

/* Gives the node a number if it has none yet. */
uint32_t partition_node_number(struct core *core, const char *name);

/* The calendar borrows the obstacle until it is removed. Both calls queue a review of the claims
 * that it overlaps. */
void partition_add_obstacle(struct core *core, struct occupant *obstacle);
void partition_remove_obstacle(struct core *core, struct occupant *obstacle);

/* Queues a review of the claims on any of these nodes in that time. */
void partition_review_claims(struct core *core, const nodeset *nodes, int64_t start, int64_t end);

/* Counts a call to the scheduler, for the status. */
void partition_count_call(struct core *core);

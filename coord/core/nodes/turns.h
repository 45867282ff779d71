/* Takes a node through its turn in a rolling update: drain it, wait for its jobs, run the action,
 * check it, and hand it back. */
#pragma once

#include "nodes/turn_plan.h"
#include "nodes/turn_state.h"

/* What the record says of a turn, as far as this peer knows it. */
struct turn_order {
    bool is_wanted; /* the update runs, has not stopped, and lists the turn */
    bool is_listed;
    bool is_released;
    bool is_released_as_failed; /* by someone who knew that it has failed */
};

/* Call it only while the operations on nodes are settled. The times must cover the node. It may
 * remove the turn. */
void turns_advance(struct core *core, struct turn *turn, struct turn_order order,
                   struct node_times times);

/* `failure` is NULL if the action succeeded. */
void turns_on_acted(struct core *core, const char *node, const char *failure);

/* The scheduler has refused to drain the node. */
void turns_on_refused(struct core *core, const char *node, const char *why);

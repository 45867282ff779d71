/* The operations that pools and health checks ask of the scheduler. They run in batches, and a
 * batch rests only on a poll that began after the one before it ended. */
#pragma once

#include "runtime/context.h"

/* Has all nodes reviewed within this step. Does nothing if there are neither pools nor checks. */
void node_ops_review_soon(struct core *core);

/* Whether the last poll shows the effect of every operation. */
bool node_ops_are_settled(const struct core *core);

/* Distrusts the polls that began before now, and takes another. */
void node_ops_poll_again(struct core *core);

/* While they are settled, a batch is cleared, filled and run. `detail` is the reason or the
 * address, or NULL. */
void node_ops_clear(struct core *core);
void node_ops_add(struct core *core, NodeOp__Action action, const char *node, const char *detail);
void node_ops_run(struct core *core);

void node_ops_on_done(struct core *core, const struct event *event);

/* While the peer observes: adds the operations that it would run, until there are `limit` lines. */
void node_ops_list_would(struct core *core, struct words *lines, size_t limit);

/* The operations on nodes that pools, health checks and rolling updates ask of the scheduler. They
 * run in batches, and each batch is planned from a poll that began after the previous batch ended.
 */
#pragma once

#include "runtime/context.h"

/* Whether there are pools, checks or rolling updates. */
bool node_ops_are_needed(const struct core *core);

/* Reviews all nodes within this step, if that is needed. */
void node_ops_review_soon(struct core *core);

/* Whether the last poll shows the effect of every operation, and the store can be relied on. */
bool node_ops_are_settled(const struct core *core);

/* Whether a RESUME that timed out may yet lift a newer drain. */
bool node_ops_may_resume_late(const struct core *core);

/* Starts another poll. The operations are not settled until it has ended. */
void node_ops_poll_again(struct core *core);

/* The same, but the batch that is being filled runs first. */
void node_ops_poll_after_batch(struct core *core);

/* These clear, fill and run a batch, and may be called only while the operations are settled.
 * `detail` is the reason or the address, or NULL. */
void node_ops_clear(struct core *core);
void node_ops_add(struct core *core, NodeOp__Action action, const char *node, const char *detail);
void node_ops_run(struct core *core);

void node_ops_on_done(struct core *core, const struct event *event);

/* In observe mode, adds the operations that would run, until there are `limit` lines. */
void node_ops_list_observed(struct core *core, struct words *lines, size_t limit);

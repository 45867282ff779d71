/* Health checks, and the scripts that prepare a shard's nodes and clean up after it.
 *
 * A node that fails is marked in the store. A marked node is not offered, and is drained in the
 * scheduler. It is resumed only if the drain is still resv's own. */
#pragma once

#include "runtime/context.h"

/* Applies the checks of core->config->policy. */
void health_configure(struct core *core);
void health_destroy(struct core *core);

/* For the node controller. */
void health_review(struct core *core);

/* `failure` is NULL if the probe passed. */
void health_on_probed(struct core *core, const Probe *done, const char *failure);

/* The marked nodes, as an overlay in the step's arena. */
NodeGroup *health_overlay(struct core *core);

/* Whether a cleanup script has yet to be tried on the node. */
bool health_has_to_clean(struct core *core, uint32_t node);

/* Returns NULL once each of the node's checks has passed in a run that began since then, and
 * otherwise why not, in the step's arena. Meanwhile it has them run sooner. */
const char *health_await_pass(struct core *core, const char *node, int64_t since_ms);

/* Returns lines such as "n1: fabric: exited with 1", in the step's arena. */
struct words health_list_failures(struct core *core, size_t limit);

bool health_load(struct core *core, const char *name, Bytes value);

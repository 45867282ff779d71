/* The keys of resvd.json that are about nodes: their labels and taints, rules, quotas and mode. */
#pragma once

#include "config/config.h"

/* Fills in config->core.policy, pools and health too, and the built-in scheduler's nodes.
 * Errors go to the document. */
void policy_read(struct config *config, struct value root);

/* For pools.c and checks.c. */

/* Size, queues, labels and taints, for the host list under `key`. Adds the names to `all`. */
NodeGroup *policy_read_group(struct value item, const char *key, struct words *all);

/* "name": a word that is not among the `taken`, to which it is added. */
char *policy_read_name(struct value item, struct words *taken);

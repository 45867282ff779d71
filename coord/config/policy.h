/* The keys of resvd.json that are about nodes: their labels and taints, rules, quotas and mode. */
#pragma once

#include "config/config.h"

/* Fills in config->core.policy, with its pools and health checks, and the built-in scheduler's
 * nodes. Errors go to the document. */
void policy_read(struct config *config, struct value root);

/* For pools.c and checks.c. */

/* Size, queues, labels and taints, for the host list under `key`. Adds the names to `all`. */
NodeGroup *policy_read_group(struct value item, const char *key, struct words *all);

/* Reads the key "name", which must not be among the `taken`, and adds it to them. */
char *policy_read_name(struct value item, struct words *taken);

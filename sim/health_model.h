/* Health checks that fail for sick nodes, steps that prepare and clean, and what they must keep to.
 */
#pragma once

#include "sim/world.h"

#define HEALTH_MODEL_MAX_PERCENT 40

void health_model_add_check(struct arena *arena, Policy *policy);

/* Takes a packed Probe. */
void health_model_probe(struct host *host, Bytes probe);

/* After a write: no more nodes are marked than the check may drain. */
void health_model_check_share(struct host *host);

/* NULL if no node is drained for its health and, with `all_clean`, none is left prepared. */
const char *health_model_complaint(const struct host *host, bool all_clean);

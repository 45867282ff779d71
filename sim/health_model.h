/* Models health checks that fail on sick nodes, and prepare and cleanup scripts, and checks how
 * resv uses them. */
#pragma once

#include "sim/world.h"

#define HEALTH_MODEL_MAX_PERCENT 40

void health_model_add_check(struct arena *arena, Policy *policy);

/* Takes a packed Probe. */
void health_model_probe(struct host *host, Bytes probe);

/* Checks after a write that no more nodes are marked than the check may drain. */
void health_model_check_share(struct host *host);

/* NULL if no node is drained for its health and, with `all_clean`, none is left prepared. */
const char *health_model_problem(const struct host *host, bool all_clean);

/* The work that a simulated host does for its core: expanding rules, applying patches, and running
 * the admit hook. */
#pragma once

#include "sim/world.h"

void shell_calls_start(struct host *host, const struct effect *effect);

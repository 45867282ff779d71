/* What a host works out for its core: the occurrences of rules, patches, and its admit hook's
 * answers. */
#pragma once

#include "sim/world.h"

void shell_calls_start(struct host *host, const struct effect *effect);

/* Models the clients. Each call sends a random request to a random host. */
#pragma once

#include "sim/world.h"

void workload_act(struct world *world);

/* Clients: a random request at a random host. */
#pragma once

#include "sim/world.h"

void workload_act(struct world *world);

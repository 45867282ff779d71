/* Makes the scheduler's drains match the nodes that health checks have marked. */
#pragma once

#include "runtime/context.h"

/* Adds to the batch of node operations, which must be settled. */
void health_drains_reconcile(struct core *core);

/* How the simulated scheduler carries out resv's operations, and checks on what it must never be
 * asked to do. */
#pragma once

#include "sim/scheduler.h"

void ops_take_native(struct scheduler *scheduler, const char *id, const NativeOp *op);

void ops_take_node(struct scheduler *scheduler, const NodeOp *op);

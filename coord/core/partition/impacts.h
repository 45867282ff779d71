/* Finds the reservations and jobs in this partition that maintenance would affect. */
#pragma once

#include "base/nodeset.h"
#include "runtime/context.h"

/* Adds to `held` the reservations and running jobs on these nodes in this window. They are copied
 * into `arena`. */
void impacts_find(struct core *core, struct arena *arena, int64_t start, int64_t end,
                  const nodeset *nodes, Held *held);

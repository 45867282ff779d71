/* What maintenance falls on in this partition. */
#pragma once

#include "base/nodeset.h"
#include "runtime/context.h"

/* Adds the reservations and running jobs on these nodes in this window. */
void impacts_find(struct core *core, int64_t start, int64_t end, const nodeset *nodes, Held *held);

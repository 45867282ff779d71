/* Picks the nodes for a hold that the partition's rules allow, and claims them. */
#pragma once

#include "partition/slices.h"

/* Claims nodes for the next slice of wants, all or none. A dry run adds their shards to the answer
 * instead. Returns NULL, or the refusal. The claims of earlier slices then stay until the hold's
 * stamp is decided. */
Held *hold_nodes(struct core *core, struct slices *slices);

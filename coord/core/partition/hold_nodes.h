/* Picks the nodes for a hold that the partition's rules allow, and claims them. */
#pragma once

#include "partition/slices.h"

Held *hold_refusal(struct core *core, Held__Verdict verdict, const char *why);

/* A refusal for good, with the code that the client gets. */
Held *hold_prohibition(struct core *core, char *code, const char *why);

/* Claims nodes for the next slice of wants, all or none. A dry run adds their shards to the answer
 * instead. Returns NULL, or the refusal. The claims of earlier slices then stay until the hold's
 * stamp is decided. */
Held *hold_nodes(struct core *core, struct slices *slices);

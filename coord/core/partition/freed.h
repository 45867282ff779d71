/* Tells the owners whose repairs wait for nodes that some may have come free. */
#pragma once

#include "runtime/peers.h"

/* The subscription ends with the first announcement. */
void freed_subscribe(struct core *core, const struct peer *peer);

void freed_announce_soon(struct core *core);

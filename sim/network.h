/* Carries envelopes between hosts. They may be cut off, lost, duplicated, delayed and reordered. */
#pragma once

#include "sim/world.h"

void network_send(struct host *from, struct host *to, Bytes envelope);

/* Hands it over now, whatever the state of the network. */
void network_deliver(struct host *from, struct host *to, Bytes envelope);

/* Adds (1) or removes (-1) a cut in one direction. Cuts add up, so each must be removed. */
void network_cut(struct host *from, struct host *to, int change);

/* Both directions, between this host and all others. */
void network_isolate(struct host *host);
void network_heal(struct world *world);

/* Envelopes between hosts: cut off, lost, doubled, delayed and so reordered. */
#pragma once

#include "sim/world.h"

void network_send(struct host *from, struct host *to, Bytes envelope);

/* Hands it over now, whatever the state of the network. */
void network_deliver(struct host *from, struct host *to, Bytes envelope);

/* One direction. Cuts add up, so each needs its own mending. */
void network_cut(struct host *from, struct host *to, int change);

/* Both directions, between this host and all others. */
void network_isolate(struct host *host);
void network_heal(struct world *world);

/* Finds a peer that greets, and talks to it. These calls block. */
#pragma once

#include "config/cluster.h"
#include "generated/login.pb-c.h"
#include "net/channel.h"

struct dialled {
    struct channel *channel; /* the caller owns it; NULL if no peer greeted */
    size_t peer;
    const Greeting *greeting;
};

/* Tries the peers from `first` on, and round to it again. One that is silent for a second is still
 * waited for while the next is tried. `troubles` has an item for each peer: those that are set are
 * left out, and those that fail are set to the reason. */
struct dialled dial(struct arena *arena, const struct cluster *peers, size_t first,
                    const char **troubles);

/* Both return NULL, or what went wrong. */
const char *dial_send(struct channel *channel, Bytes frame);
const char *dial_receive(struct arena *arena, struct channel *channel, Bytes *frame);

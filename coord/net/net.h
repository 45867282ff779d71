/* Messages between peers: ZeroMQ on the libuv loop, encrypted and authenticated with CURVE.
 *
 * Each peer receives on one ROUTER socket and sends on one DEALER for each other peer. A sender is
 * known by its key alone. Sending never blocks, and may lose the message. */
#pragma once

#include <uv.h>

#include "config/cluster.h"
#include "proto/pb.h"

struct net_config {
    const char *name;   /* of this peer */
    const char *listen; /* "" for its address in the cluster */
    struct key_pair keys;
    const struct cluster *cluster;
};

/* `message` is borrowed. An empty one says that the sender's connection has closed. */
typedef void net_receive_fn(void *context, const char *from, Bytes message);

/* It lives as long as the process. NULL on failure. Copies the configuration. A name or an address
 * that this host does not have yet is no failure: it is logged, and tried again. */
struct net *net_create(uv_loop_t *loop, const struct net_config *config, net_receive_fn *receive,
                       void *context, struct error *error);

/* Applies new peers, addresses and keys. After a failure it keeps trying to listen. */
bool net_configure(struct net *net, const struct net_config *config, struct error *error);

void net_send(struct net *net, const char *to, Bytes message);

/* Drops the connection to a peer, and what is queued for it. The next connection goes to its next
 * address. */
void net_reconnect(struct net *net, const char *to);

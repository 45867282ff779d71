/* Frames over TLS 1.3, between a login node and a peer. Each follows its length, as 4 bytes,
 * big-endian. No call blocks. The caller must ignore SIGPIPE.
 *
 * There are no certificates. The client names a throw-away X25519 key as its PSK identity, and the
 * PSK is a hash of that key's secret with the peer's key. So only the peer can finish the
 * handshake, and the client stays anonymous.
 *
 * The peers' ZeroMQ would not do here: it has no bound on connections or on the parts of a message,
 * and any user of a login node may connect. */
#pragma once

#include "config/keys.h"
#include "proto/pb.h"

enum channel_status {
    CHANNEL_DONE,
    CHANNEL_WANTS_READ, /* repeat the call when the socket is readable */
    CHANNEL_WANTS_WRITE,
    CHANNEL_FAILED,
};

struct channel;

/* Both take over a non-blocking socket, which may still be connecting, and copy the keys. The
 * caller owns the result. The handshake is part of the first send or receive. */
struct channel *channel_to_client(int socket, const struct key_pair *own);
struct channel *channel_to_peer(int socket, const char *public_key);

/* Closes the socket. Accepts NULL. */
void channel_destroy(struct channel *channel);

int channel_socket(const struct channel *channel);

/* Copies the frame. The one before must have been flushed. */
void channel_queue(struct channel *channel, Bytes frame);

/* Unless this is done, the other side does not have the whole frame. */
enum channel_status channel_flush(struct channel *channel);

/* A frame is received in two steps, so that the caller can refuse its length. `body` must have that
 * length, and be the same in each call. */
enum channel_status channel_receive_length(struct channel *channel, size_t *length);
enum channel_status channel_receive_body(struct channel *channel, Bytes body);

/* Why the last call failed, as a phrase for the client's user. */
const char *channel_failure(const struct channel *channel);

/* Accepts TCP connections at an address that may change, or that this host does not have yet. */
#pragma once

#include <uv.h>

#include "base/error.h"

/* The callee owns the socket, which does not block. */
typedef void listener_accept_fn(void *context, int socket);

/* It lives as long as the process. `address` is HOST:PORT, *:PORT, or "" for none. This blocks, so
 * it is for the time before the loop runs. NULL for a failure that waiting is unlikely to cure.
 * Other failures are logged, and it tries again. */
struct listener *listener_create(uv_loop_t *loop, const char *address, listener_accept_fn *accept,
                                 void *context, struct error *error);

/* Moves to that address soon. A failure is logged, and it tries again. */
void listener_move(struct listener *listener, const char *address);

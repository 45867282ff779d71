/* A login node's way to the site: it sends each request to one of the peers that serve clients.
 * These calls block, and threads may not share a remote. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

struct config;

/* What a client needs of its peer's configuration. */
struct client_settings {
    int64_t horizon;             /* how far ahead a new endless series is booked, in seconds */
    uint32_t self_service_nodes; /* the most that an ordinary user may book; 0 for no limit */
};

/* For a client file. It lives in the configuration's arena. */
struct remote *remote_create(const struct config *config);

/* Asks the peer that last answered, and then the others. A request that `changes` something goes to
 * a further peer only if it is certain that the one before did nothing. Returns NULL, with the
 * error set, if the outcome is unknown. */
Reply *remote_send(struct remote *remote, struct arena *arena, const Request *request, bool changes,
                   struct error *error);

/* Those of the peer that last answered. It greets one if none has, and gives the defaults if it
 * reaches none. */
struct client_settings remote_settings(struct remote *remote);

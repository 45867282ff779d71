/* Real resvd processes on loopback, with the built-in scheduler. They end with this process. */
#pragma once

#include <sys/types.h>

#include "client/client.h"

#define SITE_PEERS 3
#define SITE_NODES 16

struct site {
    struct arena *arena;
    const char *folder;
    pid_t pids[SITE_PEERS]; /* 0 once it is stopped */
    int sockets[SITE_PEERS];
};

/* Runs the resv and resvd that are beside this program, and waits until the peers see each other.
 * Exits with a message if it cannot. */
void site_start(struct site *site, struct arena *arena, const char *folder);

void site_stop_peer(struct site *site, size_t index, int signal);

/* Exits with a message unless the request succeeds. The reply lives in `arena`. */
Reply *site_ask(struct site *site, size_t index, struct arena *arena, const Request *request);

double site_resident_mb(const struct site *site, size_t index);

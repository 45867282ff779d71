/* The system to compare with: three members of etcd on loopback with default settings, driven over
 * gRPC at the leader. */
#pragma once

#include <sys/types.h>

#include "bench/grpc.h"

#define ETCD_MEMBERS 3

struct etcd {
    pid_t pids[ETCD_MEMBERS];
    const int *ports;
    size_t leader;
};

/* False if etcd is not installed. */
bool etcd_start(struct etcd *etcd, struct arena *arena, const char *folder);
void etcd_stop(struct etcd *etcd);

/* One transaction: puts a key that does not exist yet. */
bool etcd_put_new(struct grpc *client);

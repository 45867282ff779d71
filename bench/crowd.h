/* Many clients at once, each a thread with a connection of its own. */
#pragma once

#include "bench/etcd.h"
#include "bench/site.h"

#define CROWD_CLIENTS 64

struct crowd {
    struct site *site; /* its first peer gets the creates */
    uint32_t nodes;
    bool deletes;            /* each is deleted again */
    const struct etcd *etcd; /* if set, the clients write to etcd instead */
};

/* Makes `count` requests in all, and returns how many that was per second. */
double crowd_run(struct crowd crowd, size_t count);

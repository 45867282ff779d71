/* Stamps as values. A ballot is a stamp of version 0. */
#pragma once

#include "base/limits.h"
#include "proto/pb.h"

struct stamp {
    uint64_t round;
    char peer[PEER_NAME_MAX + 1];
    uint64_t run;
    uint64_t version;
};

struct stamp stamp_make(uint64_t round, const char *peer, uint64_t run, uint64_t version);
struct stamp stamp_from(const Stamp *message);
Stamp *stamp_message(struct arena *arena, struct stamp stamp);

/* Negative if `a` is earlier. */
int stamp_compare(struct stamp a, struct stamp b);

static inline bool stamp_before(struct stamp a, struct stamp b)
{
    return stamp_compare(a, b) < 0;
}

static inline bool stamp_equal(struct stamp a, struct stamp b)
{
    return stamp_compare(a, b) == 0;
}

static inline struct stamp stamp_ballot(struct stamp stamp)
{
    stamp.version = 0;
    return stamp;
}

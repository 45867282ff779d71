/* How many nodes each partition gives to a request by count. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* floor <= kept <= free. */
struct bid {
    uint32_t free;
    uint32_t kept;  /* nodes that the slot has here and can keep */
    uint32_t floor; /* those that it cannot give up */
    bool used;      /* it has a shard here */
    bool preferred; /* among partitions that could each take all the rest */
    uint32_t take;  /* the result */
};

/* Takes as many as fit, from `least` to `most`; false if that is impossible.
 * Keeps what it can, and grows partitions in use first. Then it adds as few partitions as possible,
 * ending with the tightest fit, or with `spread` evens the shares out. */
bool placement_by_count(struct bid *bids, size_t count, uint32_t least, uint32_t most, bool spread);

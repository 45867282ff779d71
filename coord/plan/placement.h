/* Decides how many nodes each partition gives to a request by count. It has no side effects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What one partition can give. It must hold that floor <= kept <= free. */
struct bid {
    uint32_t free;
    uint32_t kept;  /* nodes that the slot has here and can keep */
    uint32_t floor; /* those that it cannot give up */
    bool used;      /* it has a shard here */
    bool preferred; /* it wins among partitions that could each take all the rest */
    uint32_t take;  /* the result */
};

/* Takes as many nodes as fit, from `least` to `most`, or returns false. It keeps what it can, and
 * first grows the partitions in use. Then it adds as few partitions as possible, ending with the
 * tightest fit. With `spread` it evens out the shares instead. */
bool placement_by_count(struct bid *bids, size_t count, uint32_t least, uint32_t most, bool spread);

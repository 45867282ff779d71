/* What a booking keeps from one attempt to the next, for placement's own files. */
#pragma once

#include "proto/pb.h"

struct attempts {
    struct arena *arena; /* holds the present attempt's bidders and parts */
    Seniority *seniority;
    int64_t deadline_ms, delay_ms;
    bool asks_all, waits_for_down, contending, searched_in_vain;
    bool needs_fresh_polls;
    size_t wave_parts; /* after a wave: the fewest partitions that could do; else 0 */
    bool has_shards;   /* the draft has those of the holds */
    bool is_cautious;  /* see plan/load.h */
    uint32_t searches;
    struct denial *denials;
    size_t denial_count;
};

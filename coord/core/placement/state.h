/* What a booking keeps from one attempt to the next, for placement's own files. */
#pragma once

#include "proto/pb.h"

struct attempts {
    struct arena *arena; /* of the present attempt's bidders and parts */
    Seniority *seniority;
    int64_t deadline_ms, delay_ms;
    bool wide, patient, contending, searched_in_vain;
    uint32_t searches;
    struct denial *denials;
    size_t denial_count;
};

/* One random run. Clients and faults act together. Then the faults stop, and everything must
 * settle. Then all is deleted, nothing may be left, and the whole machine must be bookable. */
#pragma once

#include "sim/faults.h"

struct run_options {
    size_t peers; /* 0: drawn from the seed */
    bool traces;
};

/* Counts, added to by each run. */
struct tally {
    uint64_t runs, steps, simulated_ms, requests, succeeded, refused, unknown;
    uint64_t paths[PATH_COUNT], faults[FAULT_COUNT];
};

/* False if a promise was broken; `violation` then says which. */
bool run_once(uint64_t seed, struct run_options options, struct tally *tally, char violation[512]);

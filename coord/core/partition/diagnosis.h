/* Finds out which of a claim's nodes cannot serve its reservation, and why. */
#pragma once

#include "partition/state.h"

/* The nodes that meet one filter. The occurrences of a series share theirs, so it is worked out
 * once for them all. Start with zeroes; it is good for one step and one reservation. */
struct filter_memo {
    const Filter *filter;
    const nodeset *fitting, *evicted;
};

/* Sets the shard's `impaired`, `trouble`, `busy` and the flags that go with them, in the step's
 * arena. */
void diagnose(struct core *core, const struct claim *claim, struct filter_memo *memo, Shard *shard);

/* Which nodes a filter allows under a partition's rules, and which it likes best. Pure. */
#pragma once

#include "base/error.h"
#include "plan/machine.h"

/* What a rule's `when` can ask about. */
#define FIT_FACTS "cpus gpus memory_mb memory_gb queue"

/* The highest bits of a rank in an offer: those nodes come only with a change of queue. */
#define RANK_SEVERAL_QUEUES (UINT64_C(1) << 63)
#define RANK_OTHER_QUEUE (UINT64_C(1) << 62)

/* Ranks that differ in no more than these lowest bits are no reason to use more partitions. */
#define RANK_MINOR_BITS 3

/* Nodes that are equally good. A lower rank is better, and ranks compare across partitions: fewer
 * PreferNoSchedule taints, then more of what is preferred, then own hardware, then a lower price.
 * Of own hardware, what others may need comes last: nodes outside the default queue, then those
 * with much memory, then those with GPUs. */
struct tier {
    uint64_t rank;
    nodeset *nodes;
};

struct fit {
    nodeset *nodes;     /* present ones that pass, usable or not */
    nodeset *shunned;   /* those that would pass but for a NoSchedule taint */
    nodeset *evicted;   /* those with a NoExecute taint that is not tolerated */
    nodeset *special;   /* of the first two: own hardware with GPUs that were not asked for */
    struct tier *tiers; /* of the first two, the best first */
    size_t tier_count;
};

/* `policy` may be NULL. Maintenance, and a job's own nodes, heed neither rules nor taints. */
struct fit fit_find(struct arena *arena, const struct machine *machine, const Policy *policy,
                    const Filter *filter, Kind kind);

/* What rules out those of `nodes` that do not pass: "4 do not meet --cpus 16; 2 have the taint
 * ...". */
char *fit_explain(struct arena *arena, const struct machine *machine, const Policy *policy,
                  const Filter *filter, Kind kind, const nodeset *nodes);

/* The syntax of its selectors and tolerations. */
bool fit_check(struct arena *arena, const Filter *filter, struct error *error);

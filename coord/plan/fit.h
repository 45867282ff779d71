/* Finds the nodes that a filter allows under a partition's rules, and ranks them. It has no side
 * effects. */
#pragma once

#include "base/error.h"
#include "plan/machine.h"

/* What a rule's `when` can ask about. */
#define FIT_FACTS "cpus gpus memory_mb memory_gb queue"

/* These highest bits of an offer's rank mark nodes that need a change of queue. */
#define RANK_SEVERAL_QUEUES (UINT64_C(1) << 63)
#define RANK_OTHER_QUEUE (UINT64_C(1) << 62)

/* Ranks that differ only in this many low bits are no reason to use more partitions. */
#define RANK_MINOR_BITS 3

/* Nodes that are equally good. A lower rank is better, and ranks compare across partitions. The
 * order is: fewer PreferNoSchedule taints, more preferences met, the site's own hardware before
 * cloud nodes, and a lower price. Among the site's own nodes, those that others may need come last:
 * nodes outside the default queue, then those with much memory, then those with GPUs. */
struct tier {
    uint64_t rank;
    nodeset *nodes;
};

struct fit {
    nodeset *nodes;       /* present ones that pass, usable or not */
    nodeset *no_schedule; /* those that would pass but for a NoSchedule taint */
    nodeset *evicted;     /* those with a NoExecute taint that is not tolerated */
    nodeset *special;     /* those of the first two with GPUs not asked for, except cloud nodes */
    struct tier *tiers;   /* the first two sets by rank, the best first */
    size_t tier_count;
};

/* `policy` may be NULL. Rules and taints do not apply to maintenance, or to a job's own nodes. */
struct fit fit_find(struct arena *arena, const struct machine *machine, const Policy *policy,
                    const Filter *filter, Kind kind);

/* Ranks these nodes ahead of those that are otherwise as good. */
void fit_prefer(struct arena *arena, struct fit *fit, const nodeset *preferred);

/* Explains why nodes do not pass, as in "4 do not meet --cpus 16; 2 have a taint ...". */
char *fit_explain(struct arena *arena, const struct machine *machine, const Policy *policy,
                  const Filter *filter, Kind kind, const nodeset *nodes);

/* Only for a new filter, since earlier releases stored larger ones. */
bool fit_check_size(const Filter *filter, struct error *error);

/* Checks the syntax of the filter's selectors, tolerations and amount. */
bool fit_check(struct arena *arena, const Filter *filter, struct error *error);

/* Whether the filter requires anything of a node. */
bool fit_is_selective(const Filter *filter);

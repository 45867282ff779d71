/* What the partition tells a client of its nodes and jobs. Results live in the step's arena. */
#pragma once

#include "runtime/context.h"

/* The nodes, by what has them now. */
PartitionNodes *partition_report_nodes(struct core *core);

/* The reservation's jobs and natives, and the nodes of its present or next shard. */
JobReport *partition_report_jobs(struct core *core, const char *id);

/* Others' reservations, and their jobs. */
JobReport *partition_report_foreign(struct core *core);

/* Fills in its part, with at most `limit` lines in each list. While the peer only observes, adds
 * what it would do to `would`. */
void partition_report_status(struct core *core, PeerStatus *status, struct words *would,
                             size_t limit);

/* Reports on the partition's nodes and jobs, for clients. Results live in the step's arena. */
#pragma once

#include "runtime/context.h"

/* Lists the nodes by their present use. */
PartitionNodes *partition_report_nodes(struct core *core);

/* One page of the answer. It goes by the last poll. */
PartitionNodes *partition_report_occupancy(struct core *core, const OccupancyQuery *query);

/* Lists the reservation's jobs and natives, and the nodes of its present or next shard. */
JobReport *partition_report_jobs(struct core *core, const char *id);

/* Lists foreign reservations and their jobs. */
JobReport *partition_report_foreign(struct core *core);

/* Fills in the partition's part of the status, with at most `limit` lines in each list. In observe
 * mode, adds the skipped operations to `would`. */
void partition_report_status(struct core *core, PeerStatus *status, struct words *would,
                             size_t limit);

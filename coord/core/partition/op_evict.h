/* Plans the end of the jobs that an urgent reservation has gone over. That comes only after the
 * commit, at the start, and once the native keeps new jobs off the nodes. */
#pragma once

#include "partition/op_planner.h"

/* Others' jobs that run on the claim's nodes, but for those in maintenance. */
struct occupants op_evict_jobs(struct core *core, const struct claim *claim);

void op_evict_plan(struct op_planner *planner, const struct desired_native *desired,
                   const Native *have);

/* Whether the scheduler has refused the last attempts. */
bool op_evict_has_failed(const struct claim *claim);

/* Slurm starts no job whose time limit reaches into a later reservation on its nodes, even though
 * the job would be ended with its own. So a job that has only its queue's default limit gets one
 * that fits. A limit that the user chose is left alone. */
#pragma once

#include "partition/state.h"

/* Whether the job waits in a queue of the claim's with that queue's default limit. */
bool job_limits_is_default(struct core *core, const struct claim *claim, const Job *job);

/* Returns a lower limit that lets such a job start now, or 0 if it needs none or none would help. A
 * job of a series keeps enough for a whole occurrence, since it may wait for the next. */
int64_t job_limits_fit(struct core *core, const struct claim *claim, const Job *job,
                       bool is_series);

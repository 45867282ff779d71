/* The script of one of the run's batch jobs. */
#pragma once

#include "agent/run.h"

/* Has the scheduler start an agent on each of the job's nodes, and ends when they have. If the run
 * has a command, its first job is also the coordinator, and ends as the command does. */
_Noreturn void job_lead(const struct run *run, size_t number);

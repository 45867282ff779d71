/* The batch schedulers that resv can drive, one a line.
 *
 * A line gives a NAME and the scheduler's type, which is also its flag in `resv init`. It needs
 * SCHEDULER_NAME (sched/scheduler.h), defined in that scheduler's folder here. The daemon cannot
 * link the command's code, so the part that submits jobs is apart: BATCH_NAME (cli/submit/batch.h),
 * defined in a folder of the same name under cli/submit.
 *
 * Where a job's arguments suit several schedulers, `resv submit` prefers the later line. `argument`
 * is passed on to X. */
#pragma once

#define BATCH_SCHEDULERS(X, argument) \
    X(SLURM, "slurm", argument) \
    X(PBS, "pbs", argument)

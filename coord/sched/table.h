/* The batch schedulers that resv can drive, one a line.
 *
 * X(NAME) needs SCHEDULER_NAME (sched/scheduler.h), defined in that scheduler's folder here. The
 * daemon cannot link the command's code, so the part that submits jobs is apart: BATCH_NAME
 * (cli/submit/batch.h), defined in a folder of the same name under cli/submit. Where a job's
 * arguments suit several schedulers, `resv submit` prefers the later line. */
#pragma once

#define BATCH_SCHEDULERS(X) \
    X(SLURM) \
    X(PBS)

/* What submit asks PBS about a job, before and after qsub. */
#pragma once

#include "cli/submit/batch.h"

/* For -W depend=, as dependency_follow is for Slurm. It leaves other schedulers' targets alone if
 * there is no dependency. */
char *pbs_job_follow(struct cli *cli, const struct job_wishes *wishes, struct routes *routes);

/* Fails the run unless the job can be submitted held, and released by its id. */
void pbs_job_check_each(struct cli *cli, const struct job_wishes *wishes);

/* A hook of the server's may have put the job into another queue. Returns that fault, or NULL. */
char *pbs_job_confirm(struct cli *cli, const struct target *target);

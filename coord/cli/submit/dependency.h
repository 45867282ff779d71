/* sbatch's --dependency. A job's id means something only in its own cluster, so a job must go where
 * those that it waits for are. */
#pragma once

#include "cli/submit/batch.h"

/* Leaves in *routes the targets that the job can go to, and returns the dependency as Slurm takes
 * it; NULL if the user's can stay. Fails the run if an id could mean two jobs, or none. */
char *dependency_follow(struct cli *cli, const struct job_wishes *wishes, struct routes *routes);

/* Choosing a shard for a job that the user's own sbatch, salloc or srun is about to submit. These
 * calls end the command with an error if there is none. */
#pragma once

#include "cli/submit/slurm/sbatch_request.h"

struct choice {
    const struct target *target;
    const char *queue;      /* for a job that names none; NULL if the native names it */
    const char *dependency; /* replaces the user's; may be NULL */
};

/* Leaves out the targets that are known to have another scheduler than Slurm. `more_options` go
 * into the command that the error offers for PBS. */
struct routes choice_keep_slurm(struct cli *cli, struct routes routes, const char *more_options);

/* The target that `resv submit` would try first. Its partition may have given no answer. */
struct choice choice_make(struct cli *cli, struct routes routes,
                          const struct sbatch_request *request);

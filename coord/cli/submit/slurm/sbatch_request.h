/* What a job asks of Slurm, read from its options. slurm_job.h has the calls that only `submit`
 * needs. Results live in the arena. */
#pragma once

#include "cli/submit/slurm/slurm_job.h"

/* The later of the three sources wins. It sets the options, the needs, the forbidden option, and
 * the job's name or "". */
struct sbatch_request *sbatch_request_from(struct arena *arena, struct sbatch_options directives,
                                           struct sbatch_options environment,
                                           struct sbatch_options typed);

/* Joins each option that resv does not know with its value, if the program says that it takes one.
 * Returns the options that the words then have. */
struct sbatch_options sbatch_settle_options(struct cli *cli, const JobReport *report,
                                            const char *program, struct words *words);

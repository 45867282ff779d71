/* The commands that bring Slurm's own job commands to a reservation. */
#pragma once

#include "cli/cli.h"

/* submit/slurm/interactive.c */
void verb_srun(struct cli *cli);
void verb_salloc(struct cli *cli);

/* submit/slurm/filter.c */
void verb_cli_filter(struct cli *cli);

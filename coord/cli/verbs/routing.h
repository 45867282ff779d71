/* The commands that bring the schedulers' own job commands to a reservation. */
#pragma once

#include "cli/cli.h"

/* submit/slurm/interactive.c */
void verb_srun(struct cli *cli);
void verb_salloc(struct cli *cli);

/* submit/slurm/filter.c */
void verb_cli_filter(struct cli *cli);

/* submit/pbs/hook.c */
void verb_pbs_hook(struct cli *cli);

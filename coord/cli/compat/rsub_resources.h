/* The -l of pbs_rsub and pbs_ralter. */
#pragma once

#include "cli/cli.h"

/* Puts the nodes into the patch, or fails the run. Returns the walltime, or 0. `list` may be NULL.
 */
int64_t rsub_read_resources(struct cli *cli, const char *list, Patch *patch);

/* restore --dry-run. */
#pragma once

#include "cli/cli.h"

/* Reads this peer's scheduler, and prints what resvd would do about the differences if it started
 * from the backup, which must have been checked. NULL stands for an empty store. */
void restore_preview(struct cli *cli, const char *backup);

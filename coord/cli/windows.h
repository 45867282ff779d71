/* What --start, --end, --duration, --extend and --repeat do to the slots of an alter. */
#pragma once

#include "cli/cli.h"

/* `alter` has the new details and the record's slots that have not ended. `only` is the one that
 * --occurrence names, or NULL. */
void windows_alter(struct cli *cli, const Record *record, Alter *alter, Slot *only);

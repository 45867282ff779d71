/* Changing the reservation that the first argument names. */
#pragma once

#include "cli/cli.h"

/* `alter` comes as a copy of the record, without the slots that have ended. */
typedef void editor_fn(struct cli *cli, const Record *record, Alter *alter);

/* Edits again if the record changes meanwhile. Prints the outcome, or fails the run. */
void alter_with(struct cli *cli, const char *action, editor_fn *edit);

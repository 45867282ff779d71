/* A create, from the flags. Bad input or a refusal fails the run. */
#pragma once

#include "cli/cli.h"

/* What they ask for, but for its windows. */
Spec *book_spec(struct cli *cli, bool is_maintenance);

/* Books it for the windows that the flags give, and prints the outcome. */
void book_as(struct cli *cli, Spec *spec);

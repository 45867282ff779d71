/* The layout of --help. The scripts in packaging/ make the man page and the completions from it. */
#pragma once

#include "cli/cli.h"

/* Prints the help of cli->verb, or the list of commands if that is NULL. */
void help_print(struct cli *cli);

/* The command line. */
#pragma once

#include "cli/cli.h"

/* Fills in the verb, flags and arguments. Exits after bad usage, --help or --version. */
void arguments_parse(struct cli *cli, int argc, char **argv);

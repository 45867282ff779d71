/* The file of `resv apply`. docs/operating.md has its format. */
#pragma once

#include "cli/cli.h"
#include "client/apply.h"

/* Fails the run on any mistake in the file. */
struct declarations declarations_read(struct cli *cli, const char *file);

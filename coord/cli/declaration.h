/* The file of `resv apply`. docs/operating.md has its format. */
#pragma once

#include "cli/cli.h"

struct declaration {
    struct cli cli; /* a run with the entry's keys as its flags */
    Spec *spec;
    int64_t start, end; /* of its first window */
};

struct declarations {
    char *name;
    struct declaration *items;
    size_t count;
};

/* Fails the run on any mistake in the file. */
struct declarations declarations_read(struct cli *cli, const char *file);

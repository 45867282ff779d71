/* Aligned tables for people. */
#pragma once

#include "cli/cli.h"

/* Start with {.cli = cli}. */
struct table {
    struct cli *cli;
    struct words *rows;
    size_t count;
};

/* Cells are separated by tabs. Tabs in the arguments are no separators. */
__attribute__((format(printf, 2, 3))) void table_row(struct table *table, const char *format, ...);

/* Leaves out columns that are empty below their heading, if the first row is one. */
void table_print(const struct table *table, const char *indent, bool has_heading);

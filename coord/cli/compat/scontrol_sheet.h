/* One reservation as scontrol shows it: fields in Slurm's order, and their text and JSON. */
#pragma once

#include "cli/cli.h"

/* Each is "Key=value". StartTime and EndTime are in seconds. */
struct sheet {
    struct words fields;
};

/* From a line of `scontrol -o show reservation`. Any text will do. */
struct sheet sheet_read(struct arena *arena, const char *line);

/* "" if it has no such field, or Slurm's word for nothing. */
const char *sheet_get(struct sheet sheet, const char *key);

/* "" is written as Slurm's word for nothing. A field that it lacks goes at the end. */
void sheet_set(struct arena *arena, struct sheet *sheet, const char *key, const char *value);
void sheet_remove(struct sheet *sheet, const char *key);

/* "1-02:00:00" */
char *sheet_length(struct arena *arena, int64_t seconds);

/* With times as SLURM_TIME_FORMAT asks. */
void sheet_print(struct cli *cli, struct sheet sheet, bool one_line);

/* As `scontrol --json show reservation` of Slurm 23.11 and later. */
void sheet_print_json(struct cli *cli, const struct sheet *sheets, size_t count);

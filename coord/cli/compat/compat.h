/* What the commands in the syntax of PBS and Slurm share. Each reads its words into a patch, and
 * sends that. docs/scontrol-and-rsub.md has the table. */
#pragma once

#include <time.h>

#include "cli/cli.h"
#include "patch/changes.h"

/* Fails the run, for what resv cannot honour. */
_Noreturn void compat_refuse(struct cli *cli, const char *option, const char *why);

/* As field_read. A bad value fails the run, in the name of `option`. */
void compat_read_field(struct cli *cli, const char *option, const char *field, struct words values,
                       Patch *patch);
void compat_read_value(struct cli *cli, const char *option, const char *field, const char *value,
                       Patch *patch);

/* Fails the run unless the local time exists exactly once. */
int64_t compat_local_time(struct cli *cli, const char *option, struct tm fields);

/* Fails the run unless it is a length as PBS writes them. */
int64_t compat_read_pbs_length(struct cli *cli, const char *option, const char *text);

/* If resv was run through a link named like one of those commands, the name of resv's command for
 * it; else NULL. */
const char *compat_verb_of_link(const char *argv0);

/* The foreign reservations of a report, with only the present occurrence of each that repeats.
 * Warns if they may be out of date. */
const JobReport *compat_foreign_natives(struct cli *cli, const JobReport *report);

/* Runs the next program of that name in PATH that is not resv. */
_Noreturn void compat_run_real(struct cli *cli, const char *program, char **arguments);

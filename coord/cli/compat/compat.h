/* The commands that take the words of PBS's and Slurm's own. Each turns them into resv's flags and
 * runs resv's command. docs/scontrol-and-rsub.md has the tables. */
#pragma once

#include <time.h>

#include "cli/cli.h"

/* Gives the flag, as if it had been typed. */
__attribute__((format(printf, 3, 4))) void habit_set(struct cli *cli, enum flag flag,
                                                     const char *format, ...);
void habit_unset(struct cli *cli, enum flag flag);

/* For what resv cannot honour. */
_Noreturn void habit_refuse(struct cli *cli, const char *option, const char *why);

/* Fails the run unless the local time exists exactly once. */
int64_t habit_local_time(struct cli *cli, const char *option, struct tm fields);

/* Fails the run unless it is a length as PBS writes them. */
int64_t habit_read_pbs_length(struct cli *cli, const char *option, const char *text);

/* Runs one of resv's commands, on that reservation unless `id` is NULL. */
void habit_run(struct cli *cli, const char *verb, const char *id);

/* If resv was run through a link named like one of those commands, the name of its own; else NULL.
 */
const char *habit_of_link(const char *argv0);

/* The natives of a survey of what others have made, with only the present time of each that
 * repeats. Warns if it may be out of date. */
const JobReport *habit_others(struct cli *cli, const JobReport *report);

/* A print_briefly for commands that print nothing when all is well. */
void habit_print_nothing(struct cli *cli, const Record *record);

/* Runs the next program of that name in PATH that is not resv. */
_Noreturn void habit_pass_on(struct cli *cli, const char *program, char **arguments);

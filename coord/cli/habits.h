/* The commands that take the words of PBS's and Slurm's own. Each turns them into resv's flags and
 * runs resv's command. docs/habits.md has the table. */
#pragma once

#include <time.h>

#include "cli/cli.h"

/* Gives the flag, as if it had been typed. */
__attribute__((format(printf, 3, 4))) void habit_set(struct cli *cli, enum flag flag,
                                                     const char *format, ...);

/* For what resv cannot honour. */
_Noreturn void habit_refuse(struct cli *cli, const char *option, const char *why);

/* Fails the run unless the local time exists exactly once. */
int64_t habit_local_time(struct cli *cli, const char *option, struct tm fields);

/* Runs one of resv's commands, on that reservation unless `id` is NULL. */
void habit_run(struct cli *cli, const char *verb, const char *id);

/* If resv was run through a link named like one of those commands, the name of its own; else NULL.
 */
const char *habit_of_link(const char *argv0);

/* Runs the next program of that name in PATH that is not resv. */
_Noreturn void habit_pass_on(struct cli *cli, const char *program, char **arguments);

/* PBS's [[[[CC]YY]MM]DD]hhmm[.SS]: the next such time after `now`, as far as it leaves that open.
 */
bool habit_pbs_time(const char *text, struct tm now, struct tm *fields);

/* Slurm's times, apart from now+N and utsN, and its lengths. */
bool habit_slurm_time(const char *text, struct tm now, struct tm *fields);
bool habit_slurm_length(const char *text, int64_t *seconds);

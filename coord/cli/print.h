/* Reservations and jobs, for people or as JSON. Times are in the user's zone. */
#pragma once

#include "cli/cli.h"

/* "2027-03-01 08:00 CET" */
char *print_time(struct cli *cli, int64_t moment);

/* By strftime's format. */
char *print_formatted(struct cli *cli, int64_t moment, const char *format);

/* The reply's record, with the reservations and jobs that it affects. `fate` says what becomes of
 * the jobs; it is NULL for maintenance. */
void print_outcome(struct cli *cli, const Reply *reply, const char *fate);

void print_jobs(struct cli *cli, Job *const *jobs, size_t count, const char *indent);

/* "alpha:8,beta:16" */
char *print_shares(struct cli *cli, const Slot *slot);

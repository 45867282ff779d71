/* Reservations and jobs, for people or as JSON. Times are in the user's zone. */
#pragma once

#include "cli/cli.h"
#include "view/format.h"
#include "view/outcome.h"

static inline char *print_time(struct cli *cli, int64_t moment)
{
    return format_time(cli->arena, moment);
}

static inline char *print_shares(struct cli *cli, const Slot *slot)
{
    return format_shares(cli->arena, slot);
}

/* The reply's record, with the reservations and jobs that it affects. Fails the run if the reply is
 * a failure. */
void print_outcome(struct cli *cli, struct request_outcome outcome);

/* The same, but people get that text in place of the record, and the rest as warnings. */
void print_outcome_briefly(struct cli *cli, struct request_outcome outcome, const char *text);

void print_jobs(struct cli *cli, Job *const *jobs, size_t count, const char *indent);

/* From flags to the parts of a request. Bad input fails the run with its cause and cure. */
#pragma once

#include "cli/cli.h"

/* That of --tz, else of the series if there is one, else the user's. `series` may be NULL. */
struct zone input_zone(struct cli *cli, const Series *series);

/* 0 if the flag is not given. */
int64_t input_time(struct cli *cli, enum flag flag, struct zone zone);
int64_t input_length(struct cli *cli, enum flag flag);

/* At least 1, or `fallback` if the flag is not given. */
uint32_t input_count(struct cli *cli, enum flag flag, uint32_t fallback);

/* All uses of the flag, split at commas and spaces, sorted. */
struct words input_names(struct cli *cli, enum flag flag);

/* --partitions, for a command that reads. Refuses one that the site does not have. */
struct words input_partitions(struct cli *cli);

/* --state. NULL if it is not given and need not be. */
const char *input_state(struct cli *cli, bool is_required);

/* JOB_POLICY__REFUSE both without --jobs and for --jobs refuse. */
JobPolicy input_job_policy(struct cli *cli);

/* --jobs refuse: no change may harm a job, even one that keeps its reservation. */
bool input_refuses_harm(struct cli *cli);

/* --occurrence, which must be given. A day is one in that zone. */
OccurrenceChoice *input_occurrence(struct cli *cli, struct zone zone);

/* All that the flags ask of a reservation, new or not. Times are read in that zone. */
Patch *input_patch(struct cli *cli, struct zone zone, bool is_new);

/* Warns of the users and @groups in that flag that this host does not know. */
void input_warn_of_unknown_users(struct cli *cli, enum flag flag);

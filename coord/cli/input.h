/* From flags to the parts of a request. Bad input fails the run with its cause and cure. */
#pragma once

#include "cli/cli.h"
#include "cli/selection.h"

#define REMIND_DEFAULT (15 * MINUTE)

/* That of --tz, else of the series if there is one, else the user's. `series` may be NULL. */
struct zone input_zone(struct cli *cli, const Series *series);

/* The flag must have been given. */
int64_t input_time(struct cli *cli, enum flag flag, struct zone zone);
int64_t input_length(struct cli *cli, enum flag flag);
uint32_t input_number(struct cli *cli, enum flag flag, uint32_t least);
/* At least 1, or `fallback` if the flag is not given. */
uint32_t input_count(struct cli *cli, enum flag flag, uint32_t fallback);
struct selection input_hosts(struct cli *cli, enum flag flag);

/* --start, or now. Refuses one that is clearly past. */
int64_t input_start(struct cli *cli, struct zone zone);

/* --before, which goes with --earliest; 0 if not given. */
int64_t input_before(struct cli *cli, struct zone zone);

/* "" if not given. */
char *input_retry_key(struct cli *cli);

/* All uses of the flag, split at commas and spaces, sorted. */
struct words input_names(struct cli *cli, enum flag flag);

/* --partitions, for a command that reads. Refuses one that the site does not have. */
struct words input_partitions(struct cli *cli);

/* Whether the name is among those that a filter allows. An empty one allows all. */
static inline bool input_allows(struct words only, const char *name)
{
    return !only.count || words_have(only.items, only.count, name);
}

/* These change only what was given. */
void input_need(struct cli *cli, Need *need);
void input_details(struct cli *cli, Spec *spec);

/* --state. NULL if it is not given and need not be. */
const char *input_state(struct cli *cli, bool is_required);

/* JOB_POLICY__REFUSE both without --jobs and for --jobs refuse. */
JobPolicy input_job_policy(struct cli *cli);

/* --jobs refuse: no change may harm a job, even one that keeps its reservation. */
bool input_refuses_harm(struct cli *cli);

/* The starts of a series that are still to come: all, or if it is endless those up to the horizon.
 */
Expansion *input_expand(struct cli *cli, Series *series);

/* The slot that --occurrence names. */
Slot *input_occurrence(struct cli *cli, const Record *record);

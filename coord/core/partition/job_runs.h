/* The runs of jobs in reservations, which make up their use.
 *
 * Polls and the scheduler's history both report runs, in any order and any number of times. A run
 * is known by its job and its start, so it counts once. Polls give an estimate, which is charged
 * when they no longer show the job. The history's figure replaces it, and is final. A run and its
 * charge are always in the same write. */
#pragma once

#include "partition/occupancy.h"
#include "partition/totals.h"

/* Takes the running jobs of the poll that has just ended. */
void job_runs_on_poll(struct core *core);

/* Takes a job that has ended. `claims` are those that it may have run in. */
void job_runs_take_ended(struct core *core, const Job *job, struct occupants claims,
                         bool is_accounted);

/* Adds the jobs that still run. */
void job_runs_tally_open(struct core *core, struct tally *tally);

/* The node-seconds of those of the reservation's jobs that still run. */
uint64_t job_runs_open_use(struct core *core, const struct occupancy *occupancy);

/* Adds the reservation's last jobs that run no more. */
void job_runs_list(struct core *core, const struct occupancy *occupancy, size_t limit,
                   JobReport *report);

/* Forgets some of the reservation's runs. Returns whether none is left. */
bool job_runs_forget(struct core *core, struct occupancy *occupancy);

/* Forgets the oldest runs, if there are too many and the history cannot report them again. */
void job_runs_trim(struct core *core);

bool job_runs_load(struct core *core, const char *name, Bytes value);
void job_runs_destroy(struct core *core);

/* Models a scheduler's accounting, which may be down, slow or late, and checks that the time of no
 * job is counted twice or lost. */
#pragma once

#include "sim/world.h"

struct job;

struct job_history {
    struct past_run *runs;
    size_t count;
    uint64_t random;       /* its own, so that it changes nothing else in a run */
    bool has_faults;       /* and jobs that are too short for any poll */
    bool forgets;          /* the scheduler says that it has no accounting */
    bool clock_was_off;    /* the host's clock has been wrong, so its jobs' times mean nothing */
    bool clock_went_back;  /* by a few seconds */
    bool is_clock_doubted; /* resv has said so. A deletion then ends a reservation by resv's time */
    int64_t skew_ms;       /* of that clock, at the last step */
    int64_t down_until;    /* in the world's time */
    int64_t lag_ms;        /* of the jobs that end now, on their way to the accounting */
    uint64_t reads;
};

/* Call it before each step of the host's core. */
void job_history_note_clock(const struct host *host);

/* Notes that a job of the scheduler has just started. */
void job_history_note_start(struct scheduler *scheduler, struct job *job);

/* Notes which jobs have ended. */
void job_history_advance(struct scheduler *scheduler);

/* Adds what a poll shows of a running job's start. */
void job_history_describe(const struct scheduler *scheduler, const struct job *job, Job *item);

void job_history_read(struct scheduler *scheduler, const JobHistory *question);

/* Once all jobs have ended and the faults have stopped: asks for the usage, and checks it. */
void job_history_check(struct world *world);

/* Stories. */
void use_is_counted_once_through_crashes_and_late_accounting(struct world *world);
void an_idle_partition_does_not_read_the_accounting(struct world *world);
void a_long_outage_shows_where_there_is_no_accounting(struct world *world);

/* Chooses the next command that brings a native's pieces closer to what an operation asks for.
 * Pure.
 *
 * The choice depends on a fresh listing alone, so an operation that was interrupted can simply be
 * run again. */
#pragma once

#include "sched/pbs/text.h"

struct pbs_goal {
    const NativeOp *op;
    const struct pbs_server *server;
    struct words hosts, users; /* as wanted, sorted; no users: leave them as they are */
    int64_t now, margin;       /* a start is at least this far ahead */
    int wait_seconds;          /* for the scheduler to confirm */
    struct words failed;       /* keys of commands, and ids of jobs after them, that did not work */
    const char *last_failure;
};

struct pbs_move {
    enum {
        PBS_DONE,
        PBS_REFUSE,
        PBS_WAIT,
        PBS_LIST,
        PBS_RUN
    } kind;
    enum pbs_depth depth; /* to list */
    struct words argv;
    size_t job_count; /* the last words are jobs, and any of them may be left for later */
    char *key;        /* identifies the attempt, so that one that failed is not repeated */
    char *text;       /* why it is refused; or when it is done, the queues of its pieces */
};

/* Whether a CHECK depends on the jobs. If not, it needs no listing. */
bool pbs_check_needs_jobs(struct arena *arena, const struct pbs_goal *goal);

struct pbs_move pbs_plan(struct arena *arena, const struct pbs_goal *goal,
                         const struct pbs_listing *listing);

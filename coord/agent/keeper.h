/* The process that sees to it that no job outlasts the run. An agent ends with its connection, but
 * a job that still waits has none. So the keeper outlives the coordinator, however that ends. */
#pragma once

#include <sys/types.h>

#include "agent/run.h"

struct keeper {
    pid_t pid; /* 0 in the keeper itself */
    int line;  /* between the two; it closes when either ends */
};

/* Returns in both processes, as fork does. */
struct keeper keeper_fork(void);

/* For the keeper. Once the line closes, it cancels the jobs, removes the folder and exits. It also
 * does so, with a message, if a job ends before the command starts. `own` is the job that it runs
 * in, or NULL. */
_Noreturn void keeper_keep(const struct run *run, struct keeper keeper, const struct run_job *own);

/* The rest is for the coordinator. This waits until the keeper keeps, or else ends as it did. */
void keeper_await(struct keeper keeper);

enum run_progress {
    RUN_IS_WAITING,
    RUN_HAS_STARTED,
    RUN_HAS_ENDED, /* and so has every agent */
};

void keeper_note(struct keeper keeper, enum run_progress progress);

/* Waits until it has cleaned up. */
void keeper_dismiss(struct keeper keeper);

/* For a job that starts before the coordinator's. Returns once the coordinator listens. If that
 * will not happen, it cleans up as a keeper does, and exits. */
void keeper_await_coordinator(const struct run *run, const struct run_job *own);

/* The process that sees to it that no job outlasts the run. An agent ends with its connection, but
 * a job that still waits has none. So the monitor outlives the coordinator, however that ends. */
#pragma once

#include <sys/types.h>

#include "agent/run.h"

struct job_monitor {
    pid_t pid;  /* 0 in the monitor itself */
    int socket; /* between the two; it closes when either ends */
};

/* Returns in both processes, as fork does. */
struct job_monitor job_monitor_fork(void);

/* For the monitor. Once the socket closes, it cancels the jobs, removes the folder and exits. It
 * also does so, with a message, if a job ends before the command starts. `own` is the job that it
 * runs in, or NULL. */
_Noreturn void job_monitor_run(const struct run *run, struct job_monitor monitor,
                               const struct run_job *own);

/* The rest is for the coordinator. This waits until the monitor runs, or else ends as it did. */
void job_monitor_await(struct job_monitor monitor);

enum run_progress {
    RUN_IS_WAITING,
    RUN_HAS_STARTED,
    RUN_HAS_ENDED, /* and so has every agent */
};

void job_monitor_note(struct job_monitor monitor, enum run_progress progress);

/* Waits until it has cleaned up. */
void job_monitor_dismiss(struct job_monitor monitor);

/* For a job that starts before the coordinator's. Returns once the coordinator listens. If that
 * will not happen, it cleans up as a monitor does, and exits. */
void job_monitor_await_coordinator(const struct run *run, const struct run_job *own);

/* The centre of a run: `resv run` itself, or the first job of `resv submit --as-one`. */
#pragma once

#include "agent/job_monitor.h"

/* Waits for an agent on every node, runs the command once, and ends the agents and the jobs.
 * Returns a status as waitpid does, for exit_like. If another child of this process ends before the
 * command starts, the run has failed. */
int coordinate(const struct run *run, struct words command, int listener,
               struct job_monitor monitor);

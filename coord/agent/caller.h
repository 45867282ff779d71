/* The commands that launchers run to start a process on the run's nodes. Each takes the arguments
 * after its name, and returns its exit status. */
#pragma once

#include "agent/run.h"

struct rsh_arguments {
    const char *host; /* NULL if there is none */
    struct words command;
    bool has_input;
};

/* As ssh reads them. The results are borrowed. */
struct rsh_arguments rsh_parse(struct words arguments);

/* In place of ssh. */
int caller_rsh(const struct run *run, struct words arguments);

/* In place of the srun that MPICH's Hydra runs: one process, whatever the number of nodes. */
int caller_launch(const struct run *run, struct words arguments);

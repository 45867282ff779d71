/* The agent on one node, inside that node's own job. */
#pragma once

#include "agent/run.h"

/* Starts commands for the coordinator until their connection closes, and then ends all of them.
 * Returns the exit status. */
int node_serve(const struct run *run, uint32_t job, const char *name);

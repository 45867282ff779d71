/* What MPI's launchers need to be told, so that they start their ranks through the agents. */
#pragma once

#include "agent/relay.h"

/* Writes the host files, and sets this process's variables for the user's command. */
void launchers_prepare(const struct run *run, const struct roster *roster);

/* Whether NAME=VALUE describes a job or a host, and so must not travel to another. */
bool variable_is_local(const char *variable);

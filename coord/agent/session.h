/* One remote command, on its node. */
#pragma once

#include "agent/run.h"

/* Runs the command that the caller sends, and passes on its streams and its status. The caller's
 * variables are added to those of this process. */
_Noreturn void session_serve(const struct run *run, int socket);

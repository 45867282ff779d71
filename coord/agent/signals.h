/* The signals that a process of a run gets, and the one that it ends by. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Blocks SIGCHLD, SIGPIPE and the signals that people and schedulers send, and returns a signalfd
 * for them. Those that are ignored stay so. */
int signals_take(void);

/* Whether it asks a process to end, as SIGUSR1 does not. */
bool signal_is_ending(uint32_t number);

/* Ends this process as the one with that status from waitpid has ended. */
_Noreturn void exit_like(int wait_status);

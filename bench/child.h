/* The servers that the benchmark starts on loopback. They end with this process. */
#pragma once

#include <arpa/inet.h>
#include <sys/types.h>

#include "base/text.h"

struct sockaddr_in child_address(int port);

/* Distinct ports that are free now. */
int *child_ports(struct arena *arena, size_t count);

/* The folder that this program is in. */
char *child_own_folder(struct arena *arena);

/* `argv` ends with NULL. All output goes to the log. */
pid_t child_start(const char *const *argv, const char *log);

/* Caps its heap, stacks and other private memory. The mapped store does not count. */
void child_cap_memory(pid_t pid, size_t bytes);

/* Waits for its end, and sets the pid to 0. Does nothing if that is 0 already. */
void child_stop(pid_t *pid, int signal);

/* Runs a command to its end, with one "NAME=value" if `setting` is not NULL. Exits if it fails. */
void child_run(struct arena *arena, const char *const *argv, const char *setting);

/* `field` is a line of /proc/PID/status, such as "VmRSS:". */
double child_kilobytes(pid_t pid, const char *field);

/* Its own CPU time, and that of the commands that it has run. */
struct cpu_time {
    double own_ms, commands_ms;
} child_cpu(pid_t pid);

/* Its own CPU time, not rounded to clock ticks. */
double child_exact_cpu_ms(pid_t pid);

_Noreturn void child_give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

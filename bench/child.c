#include "bench/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/invariant.h"
#include "process/process.h"

struct sockaddr_in child_address(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* The ports are below the ephemeral range, where one server's connections could take the port of
 * the next. */
int *child_ports(struct arena *arena, size_t count)
{
    static int next;
    int *ports = ARENA_ARRAY(arena, int, count);
    next = next ? next : 4000 + getpid() % 16 * 350;
    for (size_t found = 0; found < count; next++) {
        struct sockaddr_in address = child_address(next);
        int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        INVARIANT(probe >= 0 && next < 32768);
        if (bind(probe, (struct sockaddr *)&address, sizeof address) == 0)
            ports[found++] = next;
        close(probe);
    }
    return ports;
}

char *child_own_folder(struct arena *arena)
{
    char self[4096] = "";
    INVARIANT(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    return files_beside(arena, self, ".");
}

pid_t child_start(const char *const *argv, const char *log)
{
    pid_t pid = fork();
    INVARIANT(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execvp(argv[0], (char *const *)argv);
        _exit(1);
    }
    return pid;
}

void child_cap_memory(pid_t pid, size_t bytes)
{
    INVARIANT(prlimit(pid, RLIMIT_DATA, &(struct rlimit){bytes, bytes}, NULL) == 0);
}

void child_stop(pid_t *pid, int signal)
{
    if (!*pid)
        return;
    kill(*pid, signal);
    waitpid(*pid, NULL, 0);
    *pid = 0;
}

void child_run(struct arena *arena, const char *const *argv, const char *setting)
{
    struct command command = {.output_limit = 4096};
    for (; *argv; argv++)
        words_add(arena, &command.argv, *argv);
    if (setting)
        words_add(arena, &command.settings, setting);
    struct process_result result = process_run(arena, &command);
    if (!result.succeeded)
        child_give_up("%s", result.summary);
}

/* Reads the numbers that follow the marker in one of the process's files in /proc. */
static void read_proc(pid_t pid, const char *file, const char *marker, size_t skip, double *numbers,
                      size_t count)
{
    struct arena *arena = arena_create();
    struct error error;
    const char *text =
        files_read_text(arena, arena_printf(arena, "/proc/%d/%s", (int)pid, file), 65536, &error);
    const char *at = text ? strstr(text, marker) : NULL;
    INVARIANT(at != NULL);
    struct words words = text_split(arena, at + strlen(marker), " \t\n");
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtod(words.items[skip + i], NULL);
    arena_destroy(arena);
}

double child_kilobytes(pid_t pid, const char *field)
{
    double kilobytes;
    read_proc(pid, "status", field, 0, &kilobytes, 1);
    return kilobytes;
}

struct cpu_time child_cpu(pid_t pid)
{
    double ticks[4], tick_ms = 1000.0 / (double)sysconf(_SC_CLK_TCK);
    read_proc(pid, "stat", ")", 11, ticks, COUNT_OF(ticks));
    return (struct cpu_time){(ticks[0] + ticks[1]) * tick_ms, (ticks[2] + ticks[3]) * tick_ms};
}

double child_exact_cpu_ms(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    INVARIANT(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0);
    return (double)used.tv_sec * 1000 + (double)used.tv_nsec / 1e6;
}

void child_give_up(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "resv-bench: %s\n", arena_vprintf(arena_create(), format, arguments));
    va_end(arguments);
    exit(1);
}

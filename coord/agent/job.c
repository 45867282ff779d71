#include "agent/job.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/children.h"
#include "agent/clock.h"
#include "agent/coordinator.h"
#include "agent/network.h"
#include "agent/signals.h"

#define STARTER_PATIENCE_MS 10000
#define STARTER_INTERVAL_MS 20

/* The starter is srun or pbsdsh. From here on signals are held back: one that is meant for the
 * user's script must not reach the ranks through it. */
static pid_t start_agents(const struct run *run, size_t number)
{
    close(signals_take());
    pid_t starter = fork();
    if (starter < 0)
        run_fail(RUN_NOT_STARTED, "cannot start the agents: %s", strerror(errno));
    if (starter == 0)
        become_shell(run->arena,
                     arena_printf(run->arena, "exec </dev/null >>%s 2>&1; %s",
                                  text_shell_quote(run->arena, run_log_path(run, number)),
                                  run->jobs[number].start));
    return starter;
}

/* A step that outlasts its job's script is accounted as cancelled. */
static void await_starter(pid_t starter)
{
    for (int64_t deadline = monotonic_ms() + STARTER_PATIENCE_MS;
         waitpid(starter, NULL, WNOHANG) == 0 && monotonic_ms() < deadline;)
        poll(NULL, 0, STARTER_INTERVAL_MS);
}

/* NFS keeps a program's file while it runs, and with it the folder. So a shell removes that. */
static _Noreturn void leave(const struct run *run, int status)
{
    become_shell(run->arena,
                 arena_printf(run->arena, "rmdir %s 2>/dev/null; exit %d",
                              text_shell_quote(run->arena, run->folder),
                              WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)));
}

static _Noreturn void lead_run(const struct run *run)
{
    struct job_monitor monitor = job_monitor_fork();
    if (monitor.pid == 0)
        job_monitor_run(run, monitor, run->jobs);
    job_monitor_await(monitor);
    int listener = network_listen(run);
    pid_t starter = start_agents(run, 0);
    int status = coordinate(run, run->command, listener, monitor);
    await_starter(starter);
    leave(run, status);
}

void job_lead(const struct run *run, size_t number)
{
    if (run->command.count && number == 0)
        lead_run(run);
    job_monitor_await_coordinator(run, &run->jobs[number]);
    int status = 0;
    waitpid(start_agents(run, number), &status, 0);
    exit_like(status);
}

#include "agent/supervisor.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/children.h"
#include "agent/run.h"
#include "agent/signals.h"

#define GRACE_MS 5000
/* Its value is the signal to pass on. Without one it means stop. Other signals come to the whole
 * process group, so the command has them already. */
#define ORDER SIGRTMIN

static int await_command(pid_t command, const sigset_t *awaited)
{
    for (;;) {
        siginfo_t info;
        int status;
        if (sigwaitinfo(awaited, &info) == ORDER) {
            if (info.si_code != SI_QUEUE)
                return SIGTERM;
            kill(command, info.si_value.sival_int);
        }
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == command)
                return status;
    }
}

static pid_t must_fork(void)
{
    pid_t child = fork();
    if (child < 0)
        run_fail(RUN_NOT_STARTED, "cannot start the command: %s", strerror(errno));
    return child;
}

pid_t supervisor_start(struct arena *arena, struct words command)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, ORDER);
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    pid_t coordinator = getpid(), supervisor = must_fork();
    if (supervisor)
        return supervisor;
    prctl(PR_SET_PDEATHSIG, ORDER);
    if (getppid() != coordinator)
        _exit(RUN_NOT_STARTED);
    descendants_adopt();
    pid_t child = must_fork();
    if (child == 0)
        become_program(arena, command);
    /* The agents must see their connections close with the coordinator. */
    closefrom(STDERR_FILENO + 1);
    int status = await_command(child, &awaited);
    descendants_end(arena, GRACE_MS);
    exit_like(status);
}

void supervisor_pass_signal(pid_t supervisor, int number)
{
    sigqueue(supervisor, ORDER, (union sigval){.sival_int = number});
}

void supervisor_stop(pid_t supervisor)
{
    kill(supervisor, ORDER);
}

#include "agent/signals.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/invariant.h"

int signals_take(void)
{
    static const int numbers[] = {SIGCHLD, SIGPIPE, SIGINT,  SIGTERM,
                                  SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t taken;
    sigemptyset(&taken);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&taken, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &taken, NULL);
    return signalfd(-1, &taken, SFD_CLOEXEC);
}

bool signal_is_ending(uint32_t number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

void exit_like(int wait_status)
{
    if (WIFEXITED(wait_status))
        _exit(WEXITSTATUS(wait_status));
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(wait_status));
    /* This process's core would replace the one that matters. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(wait_status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(WTERMSIG(wait_status));
    _exit(128 + WTERMSIG(wait_status));
}

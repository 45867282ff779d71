#include "agent/children.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/clock.h"
#include "agent/run.h"
#include "base/invariant.h"

#define REAP_INTERVAL_MS 10
#define SHELL_SECONDS 20
/* A process that hangs in a driver cannot be killed. */
#define KILL_PATIENCE_MS 10000

static void unblock_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void become_program(struct arena *arena, struct words argv)
{
    struct words ended = {0};
    words_add_copies(arena, &ended, argv);
    words_add(arena, &ended, NULL);
    unblock_signals();
    execvp(ended.items[0], ended.items);
    int why = errno;
    run_warn("cannot run %s: %s", ended.items[0], strerror(why));
    _exit(why == ENOENT ? 127 : 126);
}

void become_shell(struct arena *arena, const char *line)
{
    become_program(arena, (struct words){(char *[]){"/bin/sh", "-c", (char *)line}, 3});
}

bool shell_succeeds(struct arena *arena, const char *line)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        become_shell(
            arena,
            arena_printf(arena, "exec timeout -s KILL %d /bin/sh -c %s </dev/null >/dev/null 2>&1",
                         SHELL_SECONDS, text_shell_quote(arena, line)));
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void descendants_adopt(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* What this misses becomes a child of this process once its parent has ended. */
static void signal_descendants(struct arena *arena, int number)
{
    pid_t *found = NULL;
    size_t count = 0;
    ARENA_PUSH(arena, found, count, getpid());
    for (size_t i = 0; i < count; i++) {
        FILE *list =
            fopen(arena_printf(arena, "/proc/%d/task/%d/children", found[i], found[i]), "re");
        for (char word[16]; list && fscanf(list, "%15s", word) == 1;)
            ARENA_PUSH(arena, found, count, (pid_t)strtol(word, NULL, 10));
        if (list)
            fclose(list);
    }
    for (size_t i = 1; i < count; i++)
        kill(found[i], number);
}

static bool has_children(void)
{
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return reaped == 0;
}

void descendants_end(struct arena *arena, int64_t grace_ms)
{
    int64_t deadline = monotonic_ms() + grace_ms;
    signal_descendants(arena, SIGTERM);
    while (has_children() && monotonic_ms() < deadline + KILL_PATIENCE_MS) {
        if (monotonic_ms() >= deadline)
            signal_descendants(arena, SIGKILL);
        poll(NULL, 0, REAP_INTERVAL_MS);
    }
}

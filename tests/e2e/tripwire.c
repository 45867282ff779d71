/* Loaded into resvd by test_kills.py. While the file $TRIPWIRE exists, each step takes one byte off
 * it, and the step that takes the last is fatal. A sync is two steps, before and after; starting a
 * command that changes the scheduler is one, and the command goes on alone. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void step(pid_t victim)
{
    const char *path = getenv("TRIPWIRE");
    int fuse = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    struct stat info;
    if (fuse < 0)
        return;
    /* The test takes the lock too, so no step is fatal after it has put the fuse out. */
    if (lockf(fuse, F_LOCK, 0) == 0 && fstat(fuse, &info) == 0 && info.st_size > 0 &&
        ftruncate(fuse, info.st_size - 1) == 0 && info.st_size == 1)
        kill(victim, SIGKILL);
    close(fuse);
}

int mdb_txn_commit(void *txn);

int mdb_txn_commit(void *txn)
{
    int (*commit)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "mdb_txn_commit");
    step(getpid());
    int status = commit(txn);
    step(getpid());
    return status;
}

/* This runs in the child, between fork and exec. */
int execvp(const char *file, char *const argv[])
{
    if ((strstr(file, "scontrol") && argv[1][0] != '-') || strstr(file, "pbs_rsub") ||
        strstr(file, "pbs_ralter") || strstr(file, "pbs_rdel") || strstr(file, "qmove"))
        step(getppid());
    unsetenv("LD_PRELOAD");
    return execvpe(file, argv, environ);
}

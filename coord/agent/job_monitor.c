#include "agent/job_monitor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/children.h"
#include "agent/clock.h"
#include "agent/signals.h"
#include "base/invariant.h"
#include "base/quantity.h"

#define INTERVAL_MIN_MS 200
#define INTERVAL_MAX_MS 30000
#define FOLDER_INTERVAL_MS 200
#define ENDING_MS 10000

struct job_monitor job_monitor_fork(void)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        run_fail(RUN_NOT_STARTED, "cannot start a process: %s", strerror(errno));
    close(ends[pid ? 0 : 1]);
    /* What ends the user's process group must not end the monitor. */
    if (pid == 0)
        setsid();
    return (struct job_monitor){pid, ends[pid ? 1 : 0]};
}

/* The longer the wait has been, the less often the schedulers are asked. */
static int interval_ms(int64_t began_ms)
{
    return (int)MIN(MAX((monotonic_ms() - began_ms) / 4, INTERVAL_MIN_MS), INTERVAL_MAX_MS);
}

static const struct run_job *find_ended(const struct run *run, const struct run_job *own)
{
    for (const struct run_job *job = run->jobs; job < run->jobs + run->job_count; job++)
        if (job != own && shell_succeeds(run->arena, job->has_ended))
            return job;
    return NULL;
}

static void report_ended(const struct run *run, const struct run_job *job)
{
    const char *log = run_log_tail(run, (size_t)(job - run->jobs));
    run_warn(
        "job %s ended before all nodes were ready, so the command was not run.%s", job->name,
        log[0]
            ? log
            : arena_printf(
                  run->arena,
                  " It was cancelled, or it failed at its start, as when its output file cannot be "
                  "written. "
                  "If its nodes do not share the folder %s, choose another with RESV_RUN_FOLDER.",
                  run->folder));
}

/* A job that ends by itself within that time is accounted as completed. */
static void clean_up(const struct run *run, const struct run_job *own, int64_t patience_ms)
{
    int64_t began = monotonic_ms();
    for (const struct run_job *job = run->jobs; job < run->jobs + run->job_count; job++) {
        bool has_ended = job == own;
        while (!has_ended && monotonic_ms() - began < patience_ms &&
               !(has_ended = shell_succeeds(run->arena, job->has_ended)))
            poll(NULL, 0, interval_ms(began));
        if (!has_ended && !shell_succeeds(run->arena, job->cancel) &&
            !shell_succeeds(run->arena, job->has_ended))
            run_warn("cannot cancel job %s from here; it ends by itself, or as soon as it starts",
                     job->name);
    }
    run_remove(run);
}

static bool is_readable(int socket, int timeout_ms)
{
    return poll(&(struct pollfd){socket, POLLIN}, 1, timeout_ms) > 0;
}

void job_monitor_run(const struct run *run, struct job_monitor monitor, const struct run_job *own)
{
    signals_take();
    send(monitor.socket, "", 1, MSG_NOSIGNAL);
    for (int64_t began = monotonic_ms(); !is_readable(monitor.socket, interval_ms(began));) {
        const struct run_job *ended = find_ended(run, own);
        if (ended && !is_readable(monitor.socket, 0)) {
            report_ended(run, ended);
            clean_up(run, own, 0);
            _exit(RUN_NOT_STARTED);
        }
    }
    uint8_t progress = RUN_IS_WAITING;
    while (read(monitor.socket, &progress, 1) == 1)
        continue;
    /* Inside a job, waiting would only keep that job's nodes. */
    if (progress == RUN_HAS_ENDED && own)
        run_remove(run);
    else
        clean_up(run, own, progress == RUN_IS_WAITING ? 0 : ENDING_MS);
    _exit(0);
}

void job_monitor_await(struct job_monitor monitor)
{
    char word;
    int status = 0;
    if (read(monitor.socket, &word, 1) == 1)
        return;
    waitpid(monitor.pid, &status, 0);
    exit_like(status);
}

void job_monitor_note(struct job_monitor monitor, enum run_progress progress)
{
    send(monitor.socket, &(uint8_t){(uint8_t)progress}, 1, MSG_NOSIGNAL);
}

void job_monitor_dismiss(struct job_monitor monitor)
{
    shutdown(monitor.socket, SHUT_WR);
    waitpid(monitor.pid, NULL, 0);
}

/* Opening the folder makes NFS look again for a file that was missing. */
static bool coordinator_listens(const struct run *run)
{
    DIR *folder = opendir(run->folder);
    if (!folder)
        run_fail(RUN_NOT_STARTED, "the run in %s is over", run->folder);
    bool listens = faccessat(dirfd(folder), "address", F_OK, 0) == 0;
    closedir(folder);
    return listens;
}

void job_monitor_await_coordinator(const struct run *run, const struct run_job *own)
{
    const struct run_job *ended = NULL;
    int64_t began = monotonic_ms(), next_look = began;
    while (!ended && monotonic_ms() - began < (int64_t)run->hold_s * 1000) {
        if (coordinator_listens(run))
            return;
        if (monotonic_ms() >= next_look) {
            ended = find_ended(run, own);
            next_look = monotonic_ms() + interval_ms(began);
        }
        poll(NULL, 0, FOLDER_INTERVAL_MS);
    }
    if (coordinator_listens(run))
        return;
    /* The job that has the user's output file will never run. */
    dup2(open(run->error_file, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666),
         STDERR_FILENO);
    if (ended)
        report_ended(run, ended);
    else
        run_warn("job %s did not start within %s, so the command was not run", run->jobs->name,
                 duration_format(run->arena, (int64_t)run->hold_s));
    clean_up(run, own, 0);
    exit(RUN_NOT_STARTED);
}

#include "agent/coordinator.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/clock.h"
#include "agent/launchers.h"
#include "agent/signals.h"
#include "agent/supervisor.h"
#include "base/invariant.h"
#include "base/quantity.h"

#define TICK_MS 1000
/* From a job's first agent to its last. */
#define STRAGGLER_MS (5 * 60 * 1000)
#define CLEAN_UP_MS 20000
#define LOSS_NOTICE_MS 200

#define NOT_STARTED W_EXITCODE(RUN_NOT_STARTED, 0)

struct coordinator {
    const struct run *run;
    struct job_monitor monitor;
    struct relay *relay;
    const struct roster *roster;
    int signals;
};

/* Serves the connections for a moment. The signal's number is 0 if none came. */
static struct signalfd_siginfo step(const struct coordinator *self, int timeout_ms)
{
    struct pollfd ready[] = {{self->signals, POLLIN}, {relay_descriptor(self->relay), POLLIN}};
    struct signalfd_siginfo info = {0};
    poll(ready, 2, timeout_ms);
    relay_serve(self->relay);
    if (ready[0].revents && read(self->signals, &info, sizeof info) < 0)
        info.ssi_signo = 0;
    return info;
}

static void report_loss(const struct coordinator *self, const char *outcome)
{
    const struct node *node = self->roster->nodes;
    while (node->socket >= 0)
        node++;
    run_warn("lost the node %s of job %s, so %s.%s", node->name, self->run->jobs[node->job].name,
             outcome, run_log_tail(self->run, node->job));
}

static void report_missing(const struct coordinator *self, size_t job, int64_t waited_ms)
{
    const struct run *run = self->run;
    run_warn("%" PRIu64 " of the %" PRIu64 " nodes of job %s were ready after %s, so the command "
             "was not run.%s",
             self->roster->arrived[job], run->jobs[job].node_count, run->jobs[job].name,
             duration_format(run->arena, waited_ms / 1000), run_log_tail(run, job));
}

/* `first_ms` has for each job the time when its first agent came, or 0. */
static bool is_overdue(const struct coordinator *self, int64_t began_ms, int64_t *first_ms)
{
    const struct run *run = self->run;
    int64_t now = monotonic_ms(), held_since = now;
    for (size_t job = 0; job < run->job_count; job++) {
        if (!first_ms[job] && self->roster->arrived[job])
            first_ms[job] = now;
        held_since = first_ms[job] ? MIN(held_since, first_ms[job]) : held_since;
    }
    for (size_t job = 0; job < run->job_count; job++) {
        if (self->roster->arrived[job] == run->jobs[job].node_count)
            continue;
        if ((run->timeout_s && now - began_ms >= (int64_t)run->timeout_s * 1000) ||
            now - held_since >= (int64_t)run->hold_s * 1000 ||
            (first_ms[job] && now - first_ms[job] >= STRAGGLER_MS)) {
            report_missing(self, job, now - began_ms);
            return true;
        }
    }
    return false;
}

/* 0 once all have come, and otherwise the status to end with. */
static int await_agents(const struct coordinator *self)
{
    const struct run *run = self->run;
    int64_t began = monotonic_ms(), *first_ms = ARENA_ARRAY(run->arena, int64_t, run->job_count);
    while (self->roster->count < self->roster->expected) {
        uint32_t signal = step(self, TICK_MS).ssi_signo;
        if (signal_is_ending(signal))
            return (int)signal;
        pid_t ended = signal == SIGCHLD ? waitpid(-1, NULL, WNOHANG) : 0;
        /* The monitor says why by itself. */
        if (ended > 0 && ended != self->monitor.pid)
            run_warn("job %s could not start its agents, so the command was not run.%s",
                     run->jobs->name, run_log_tail(run, 0));
        else if (self->roster->gone)
            report_loss(self, "the command was not run");
        if (ended > 0 || self->roster->gone || is_overdue(self, began, first_ms))
            return NOT_STARTED;
    }
    return 0;
}

static int run_command(const struct coordinator *self, struct words command)
{
    job_monitor_note(self->monitor, RUN_HAS_STARTED);
    launchers_prepare(self->run, self->roster);
    pid_t supervisor = supervisor_start(self->run->arena, command);
    bool is_lost = false;
    int status = 0;
    while (waitpid(supervisor, &status, WNOHANG) == 0) {
        struct signalfd_siginfo info = step(self, TICK_MS);
        /* What the terminal sends has reached the command too. */
        if (info.ssi_signo && info.ssi_signo != SIGCHLD && info.ssi_signo != SIGPIPE &&
            (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP))
            supervisor_pass_signal(supervisor, (int)info.ssi_signo);
        if (self->roster->gone && !is_lost) {
            is_lost = true;
            report_loss(self, "the run is ended");
            supervisor_stop(supervisor);
        }
    }
    /* A launcher may notice a cancelled job just before the job's agents say so. */
    for (int64_t deadline = monotonic_ms() + LOSS_NOTICE_MS;
         status && !self->roster->gone && monotonic_ms() < deadline;)
        step(self, LOSS_NOTICE_MS);
    if (!is_lost && (!status || !self->roster->gone))
        return status;
    if (!is_lost)
        report_loss(self, "the run is ended");
    return W_EXITCODE(RUN_LOST_NODE, 0);
}

int coordinate(const struct run *run, struct words command, int listener,
               struct job_monitor monitor)
{
    struct coordinator self = {run, monitor, relay_create(run, listener),
                               .signals = signals_take()};
    self.roster = relay_roster(self.relay);
    int status = await_agents(&self);
    bool has_started = status == 0;
    if (has_started)
        status = run_command(&self, command);
    bool is_orderly = has_started && !self.roster->gone;
    relay_close(self.relay, is_orderly);
    for (int64_t deadline = monotonic_ms() + CLEAN_UP_MS;
         self.roster->gone < self.roster->count && monotonic_ms() < deadline;)
        step(&self, TICK_MS);
    if (is_orderly && self.roster->gone == self.roster->count)
        job_monitor_note(monitor, RUN_HAS_ENDED);
    job_monitor_dismiss(monitor);
    return status;
}

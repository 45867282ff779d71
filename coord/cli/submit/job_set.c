#include "cli/submit/job_set.h"

#include <signal.h>
#include <stdio.h>

#include "base/invariant.h"

void job_set_check_target(struct cli *cli, const struct job *job, const struct target *target)
{
    const char *partition = target->shard->partition,
               *forbidden = job ? job_request_at(job, target)->forbidden : NULL;
    if (!target_is_ready(target))
        cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                 "no job was submitted, because of %s: %s", partition,
                 !target->report            ? "it does not answer"
                 : target->report->error[0] ? target->report->error
                                            : "its scheduler has no reservation for it until its "
                                              "cloud nodes are up; see 'resv cloud'");
    if (!batch_of(target->report))
        cli_fail(cli, EXIT_REFUSED, "no_scheduler", "%s has the %s scheduler, which runs no jobs",
                 partition, target->report->gateway->type);
    if (forbidden)
        cli_bad_input(cli, "leave out %s's %s: resv chooses the cluster and the reservation",
                      batch_of(target->report)->submit_program, forbidden);
}

void job_set_check_schedulers(struct cli *cli, struct routes routes, const struct job *job)
{
    if (job_keep_suitable(cli, routes, job, false).count < routes.count)
        cli_bad_input(cli,
                      "%s spans different schedulers, which read these arguments differently; put "
                      "them into #SBATCH and #PBS lines of the script",
                      routes.record->id);
}

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal)
{
    interrupted = signal;
}

void job_set_defer_interrupts(bool defers)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signal(signals[i], defers ? on_interrupt : SIG_DFL) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

bool job_set_is_interrupted(void)
{
    return interrupted != 0;
}

void job_set_cancel(struct cli *cli, const struct submission *submissions, size_t count,
                    const struct target *failed, const char *why)
{
    struct text left = {.arena = cli->arena};
    for (size_t i = 0; i < count; i++) {
        const struct target *target = submissions[i].target;
        if (target->job && batch_for(&submissions[i])->cancel(cli, &submissions[i]))
            text_addf(&left, " %s@%s", target->job, target->shard->partition);
    }
    cli_fail(cli, left.length ? EXIT_UNKNOWN : EXIT_REFUSED, "sbatch_failed", "%s: %s\n%s%s",
             failed->shard->partition, why,
             left.length ? "These jobs could not be cancelled:" : "No job is left in any shard.",
             text_string(&left));
}

void job_set_send(struct cli *cli, struct routes routes, struct submission *submissions,
                  size_t count)
{
    job_set_defer_interrupts(true);
    for (struct submission *each = submissions; each < submissions + count; each++) {
        if (each->arguments.count)
            cli->passed_on = each->arguments;
        batch_for(each)->send(cli, routes, each);
        bool needs_job = !each->request->makes_no_job;
        if (!each->result.succeeded || (needs_job && !each->target->job) || interrupted)
            job_set_cancel(cli, submissions, count, each->target,
                           interrupted ? "interrupted" : each->result.summary);
    }
}

void job_set_release(struct cli *cli, struct submission *submissions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *why = submissions[i].target->job
                              ? batch_for(&submissions[i])->confirm(cli, &submissions[i])
                              : NULL;
        if (why || interrupted)
            job_set_cancel(cli, submissions, count, submissions[i].target,
                           why ? why : "interrupted");
    }
    for (size_t i = 0; i < count; i++) {
        const char *why = submissions[i].target->job
                              ? batch_for(&submissions[i])->release(cli, &submissions[i])
                              : NULL;
        if (why)
            job_set_cancel(cli, submissions, count, submissions[i].target, why);
    }
    job_set_defer_interrupts(false);
}

void job_set_finish(struct cli *cli, struct submission *submission)
{
    fflush(stdout);
    if (batch_for(submission)->finish)
        batch_for(submission)->finish(cli, submission);
}

void job_set_print(struct cli *cli, struct submission *submissions, size_t count)
{
    json_object *json = cli->json ? json_object_new_array() : NULL;
    for (struct submission *each = submissions; each < submissions + count; each++) {
        target_warn_if_short(cli, each->target);
        if (json)
            json_object_array_add(json, render_target(each->target));
        else
            batch_for(each)->print(cli, each);
        job_set_finish(cli, each);
    }
    if (json)
        cli_print_json(cli, json);
}

/* A job's way into a Slurm reservation. */
#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "base/files.h"
#include "base/limits.h"
#include "cli/submit/slurm/slurm_job.h"

static void apply_options(struct cli *cli, const struct job_request *common, bool may_get_job)
{
    const struct sbatch_request *request = (const struct sbatch_request *)common;
    /* A long option is sbatch's, wherever the job goes. */
    if (common->forbidden && text_starts(common->forbidden, "--"))
        cli_bad_input(cli,
                      "leave out sbatch's %s: resv chooses the cluster and the reservation. To "
                      "choose the cluster, give -M before '--'",
                      common->forbidden);
    cli->is_quiet |= may_get_job && sbatch_value(request->typed, "quiet");
}

static void prepare_each(struct cli *cli, struct job_request *common)
{
    struct sbatch_request *request = (struct sbatch_request *)common;
    if (sbatch_value(request->all, "wait"))
        cli_bad_input(cli, "--each holds each job until all are in, so sbatch's --wait would never "
                           "end; leave it out");
    /* The file is read once for all shards, since it may be a pipe. */
    const char *file = sbatch_value(request->all, "export-file");
    if (!file || request->export_file.arena)
        return;
    uint64_t descriptor;
    struct error error;
    if (text_to_number(file, INT32_MAX, &descriptor) && descriptor > STDERR_FILENO)
        file = arena_printf(cli->arena, "/dev/fd/%s", file);
    request->export_file.arena = cli->arena;
    if (!files_read_bytes(file, CONFIG_BYTES_MAX, &request->export_file, &error))
        cli_bad_input(cli, "bad --export-file: %s", error.text);
}

static bool read_job_id(struct arena *arena, const char *line, struct target *target,
                        struct slurm_job *job)
{
    size_t digits = strspn(line, "0123456789");
    if (!digits || (line[digits] && line[digits] != ';'))
        return false;
    target->job = arena_strndup(arena, line, digits);
    job->cluster = line[digits] ? line + digits + 1 : NULL;
    return true;
}

/* If sbatch prints a job's id, this returns while sbatch may still run. */
static struct process_result run_sbatch(struct cli *cli, struct routes routes,
                                        struct submission *submission)
{
    struct target *target = submission->target;
    struct slurm_job *job = submission->state = ARENA_NEW(cli->arena, struct slurm_job);
    const char *cluster;
    struct command command =
        batch_command(cli, target->report, BATCH_SLURM.submit_program, &cluster);
    job->is_remote = cluster != NULL;
    /* A federation offers a job to all its clusters, unless the job names one. */
    struct words federation =
        cluster ? (struct words){0} : slurm_job_federation(cli, target->report);
    cluster = federation.count ? federation.items[0] : cluster;
    job->deadline = slurm_plan_time(cli, routes, submission, job);
    command.input = submission->script;
    sbatch_compose(cli, submission, cluster, &command);
    if (!child_start(cli->arena, &command, &job->sbatch))
        return (struct process_result){
            .output = "",
            .errors = "",
            .summary = arena_printf(cli->arena, "cannot run sbatch: %s", strerror(errno))};
    struct text before = {.arena = cli->arena};
    for (const char *line; (line = child_read_line(&job->sbatch));) {
        if (read_job_id(cli->arena, line, target, job)) {
            job->is_misplaced =
                job->cluster && !(cluster && strcasecmp(job->cluster, cluster) == 0);
            return (struct process_result){.succeeded = true,
                                           .output = text_string(&before),
                                           .errors = child_take_errors(&job->sbatch)};
        }
        text_addf(&before, "%s\n", line);
    }
    struct process_result result = child_wait(&job->sbatch);
    result.output = text_string(&before);
    if (result.succeeded && !submission->request->makes_no_job)
        return (struct process_result){
            .started = true,
            .output = "",
            .errors = "",
            .summary =
                arena_printf(cli->arena, "sbatch --parsable printed no job id, but '%s'",
                             text_shorten(cli->arena, text_trim(cli->arena, result.output), 200))};
    return result;
}

static void send_job(struct cli *cli, struct routes routes, struct submission *submission)
{
    submission_set_result(cli, submission, run_sbatch(cli, routes, submission));
}

static char *confirm(struct cli *cli, struct submission *submission)
{
    struct slurm_job *job = submission->state;
    struct arena *arena = cli->arena;
    const struct target *target = submission->target;
    if (job->is_misplaced)
        return arena_printf(arena, "sbatch sent job %s to the cluster %s", target->job,
                            job->cluster);
    struct process_result shown =
        slurm_ask(cli, target->report, "squeue --local -h -a -t all -o %i|%l|%v -j", target->job);
    struct words rows = text_split(arena, shown.output, "\n");
    if (!shown.succeeded || !rows.count)
        return arena_printf(arena, "Slurm does not say where job %s is: %s", target->job,
                            shown.succeeded ? "squeue does not list it" : shown.summary);
    for (size_t i = 0; i < rows.count; i++) {
        char *reservation = rows.items[i];
        const char *id = strsep(&reservation, "|"), *limit = strsep(&reservation, "|");
        if (!reservation || !text_equal(reservation, target->native))
            return arena_printf(arena, "Slurm put job %s outside %s; the site may filter jobs",
                                target->job, target->native);
        slurm_check_time(cli, submission, job, strchr(id, '+') ? id : target->job,
                         sbatch_time_limit(limit));
    }
    return NULL;
}

static char *failure_of(struct process_result result)
{
    return result.succeeded ? NULL : result.summary;
}

static char *release(struct cli *cli, const struct submission *submission)
{
    const struct slurm_job *job = submission->state;
    const struct target *target = submission->target;
    const char *begin = sbatch_value(request_of(submission)->all, "begin");
    for (size_t i = 0; i < job->limits.count; i++) {
        char *failure = failure_of(slurm_ask(cli, target->report, job->limits.items[i], NULL));
        if (failure)
            return failure;
    }
    return failure_of(slurm_ask(cli, target->report,
                                arena_printf(cli->arena, "scontrol update JobId=%s", target->job),
                                arena_printf(cli->arena, "StartTime=%s", begin ? begin : "now")));
}

static char *cancel(struct cli *cli, const struct submission *submission)
{
    const struct target *target = submission->target;
    const struct slurm_job *job = submission->state;
    return failure_of(slurm_ask(
        cli, target->report, arena_printf(cli->arena, "scancel %s", target->job),
        job->is_misplaced ? arena_printf(cli->arena, "--clusters=%s", job->cluster) : NULL));
}

static void print(struct cli *cli, const struct submission *submission)
{
    const struct slurm_job *job = submission->state;
    const char *id = submission->target->job, *cluster = job->is_remote ? job->cluster : NULL;
    cli_print(cli, "%s", submission->result.output);
    if (!id || cli->is_quiet)
        return;
    if (sbatch_value(request_of(submission)->all, "parsable"))
        cli_print(cli, "%s%s%s\n", id, cluster ? ";" : "", text_or_empty(cluster));
    else
        submission_announce(cli, submission);
}

/* With --wait, sbatch ends with the job. */
static void finish(struct cli *cli, struct submission *submission)
{
    struct slurm_job *job = submission->state;
    if (submission->target->job)
        submission_set_result(cli, submission, child_wait(&job->sbatch));
}

/* An adopted reservation can have any name. */
static const char *const SERVER_VARIABLES[] = {"SLURM_CLUSTERS", "SBATCH_CLUSTERS", NULL};

const struct batch BATCH_SLURM = {
    .scheduler = &SCHEDULER_SLURM,
    .submit_program = "sbatch",
    .server_variables = SERVER_VARIABLES,
    .always_holds = true,
    .prepare_arguments = sbatch_prepare_arguments,
    .read = sbatch_read_request,
    .apply_options = apply_options,
    .follow_dependency = slurm_follow_dependency,
    .prepare_each = prepare_each,
    .send = send_job,
    .confirm = confirm,
    .release = release,
    .cancel = cancel,
    .print = print,
    .finish = finish,
    .read_whole = slurm_read_whole,
    .part_options = slurm_part_options,
    .describe_part = slurm_describe_part,
};

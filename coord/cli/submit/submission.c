#include "cli/submit/submission.h"

#include "cli/submit/pbs_job.h"

static bool is_slurm(const struct submission *submission)
{
    return batch_of(submission->target->report) == &BATCH_SLURM;
}

/* Passes on the command's warnings, or makes its complaint the summary. */
static void take_ending(struct cli *cli, struct submission *submission, struct ending ending)
{
    struct words lines = text_split(cli->arena, ending.errors, "\n");
    for (size_t i = 0; ending.succeeded && i < lines.count; i++)
        if (!cli->is_quiet || strstr(lines.items[i], "error: "))
            fprintf(stderr, "%s\n", text_escape(cli->arena, lines.items[i], "\t"));
    if (!ending.succeeded && lines.count)
        ending.summary = text_trim(cli->arena, ending.errors);
    submission->ending = ending;
}

static struct ending run_qsub(struct cli *cli, const struct submission *submission)
{
    struct target *target = submission->target;
    const char *remote;
    struct command command = batch_command(cli, target->report, BATCH_PBS.submit, &remote);
    command.attached = !submission->order.held;
    command.input = submission->script;
    BATCH_PBS.compose(cli, &submission->order, remote, &command);
    struct ending ending = process_run(cli->arena, &command);
    if (text_is_digit(ending.output[0]))
        target->job =
            arena_strndup(cli->arena, ending.output, strspn(ending.output, "0123456789[]"));
    return ending;
}

void submission_send(struct cli *cli, struct routes routes, struct submission *submission)
{
    submission->order.target = submission->target;
    take_ending(cli, submission,
                is_slurm(submission)
                    ? slurm_job_submit(cli, routes, submission->target, submission->order,
                                       submission->script, &submission->slurm)
                    : run_qsub(cli, submission));
}

static char *act_in_pbs(struct cli *cli, const struct target *target, const char *program)
{
    const char *remote;
    struct command command = batch_command(cli, target->report, program, &remote);
    words_add(cli->arena, &command.argv,
              remote ? arena_printf(cli->arena, "%s.%s", target->job, remote) : target->job);
    struct ending ending = process_run(cli->arena, &command);
    return ending.succeeded ? NULL : ending.summary;
}

char *submission_confirm(struct cli *cli, struct submission *submission)
{
    return is_slurm(submission) ? slurm_job_confirm(cli, &submission->order, &submission->slurm)
                                : pbs_job_confirm(cli, submission->target);
}

char *submission_release(struct cli *cli, const struct submission *submission)
{
    if (is_slurm(submission))
        return slurm_job_release(cli, &submission->order, &submission->slurm);
    return submission->order.held && !sbatch_value(submission->order.wishes->all, "hold")
               ? act_in_pbs(cli, submission->target, BATCH_PBS.release)
               : NULL;
}

char *submission_cancel(struct cli *cli, const struct submission *submission)
{
    return is_slurm(submission) ? slurm_job_cancel(cli, submission->target, &submission->slurm)
                                : act_in_pbs(cli, submission->target, BATCH_PBS.cancel);
}

void submission_print(struct cli *cli, const struct submission *submission)
{
    const struct target *target = submission->target;
    const char *cluster = submission->slurm.is_remote ? submission->slurm.cluster : NULL;
    if (is_slurm(submission))
        cli_print(cli, "%s", submission->ending.output);
    if (!target->job || cli->is_quiet)
        return;
    bool is_parsable = sbatch_value(submission->order.wishes->all, "parsable");
    if (is_parsable && !is_slurm(submission))
        cli_print(cli, "%s", submission->ending.output);
    else if (is_parsable)
        cli_print(cli, "%s%s%s\n", target->job, cluster ? ";" : "", text_or_empty(cluster));
    else
        cli_print(cli, "Submitted batch job %s to %s, in %s\n", target->job,
                  target->shard->partition, target->native);
}

void submission_finish(struct cli *cli, struct submission *submission)
{
    fflush(stdout);
    if (is_slurm(submission) && submission->target->job)
        take_ending(cli, submission, child_wait(&submission->slurm.sbatch));
}

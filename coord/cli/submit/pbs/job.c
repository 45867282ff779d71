/* A job's way into a PBS reservation. */
#include "cli/submit/pbs/pbs_job.h"

static void prepare_each(struct cli *cli, struct job_request *common)
{
    const struct qsub_request *request = (const struct qsub_request *)common;
    if (request->blocks || request->is_interactive)
        cli_bad_input(cli, "--each holds each job until all are in, so qsub would never end with "
                           "-I or -W block=true; leave it out");
    if (request->is_quiet && !qsub_value(qsub_parse_arguments(cli->arena, cli->passed_on), 'z'))
        cli_bad_input(cli, "--each needs the job's id; take -z out of the script");
}

static void send_job(struct cli *cli, struct routes routes, struct submission *submission)
{
    (void)routes;
    struct target *target = submission->target;
    const char *remote;
    struct command command = batch_command(cli, target->report, BATCH_PBS.submit_program, &remote);
    command.attached = !submission->held;
    command.input = submission->script;
    qsub_compose(cli, submission, remote, &command);
    struct process_result result = process_run(cli->arena, &command);
    if (text_is_digit(result.output[0]))
        target->job =
            arena_strndup(cli->arena, result.output, strspn(result.output, "0123456789[]"));
    submission_set_result(cli, submission, result);
}

/* A hook on the server may have put the job into another queue. */
static char *confirm(struct cli *cli, struct submission *submission)
{
    const struct target *target = submission->target;
    struct pbs_row row;
    /* One that is not found has ended already. */
    pbs_ask_about_job(cli, target, target->job, false, &row);
    const char *queue = pbs_row_value(&row, "queue");
    return queue[0] && !text_equal(queue, target->native)
               ? arena_printf(cli->arena, "PBS put job %s into the queue %s, and not into %s",
                              target->job, text_escape(cli->arena, queue, ""), target->native)
               : NULL;
}

static char *run_on_job(struct cli *cli, const struct target *target, const char *program)
{
    const char *remote;
    struct command command = batch_command(cli, target->report, program, &remote);
    words_add(cli->arena, &command.argv,
              remote ? arena_printf(cli->arena, "%s.%s", target->job, remote) : target->job);
    struct process_result result = process_run(cli->arena, &command);
    return result.succeeded ? NULL : result.summary;
}

static char *release(struct cli *cli, const struct submission *submission)
{
    return submission->held && !request_of(submission)->is_held
               ? run_on_job(cli, submission->target, "qrls")
               : NULL;
}

static char *cancel(struct cli *cli, const struct submission *submission)
{
    return run_on_job(cli, submission->target, "qdel");
}

static void print(struct cli *cli, const struct submission *submission)
{
    if (!submission->target->job || cli->is_quiet)
        return;
    if (request_of(submission)->is_parsable)
        cli_print(cli, "%s", submission->result.output);
    else
        submission_announce(cli, submission);
}

static const char *const SERVER_VARIABLES[] = {"PBS_DEFAULT", NULL};

const struct batch BATCH_PBS = {
    .scheduler = &SCHEDULER_PBS,
    .submit_program = "qsub",
    .server_variables = SERVER_VARIABLES,
    .read = qsub_read_request,
    .follow_dependency = pbs_follow_dependency,
    .prepare_each = prepare_each,
    .send = send_job,
    .confirm = confirm,
    .release = release,
    .cancel = cancel,
    .print = print,
    .read_whole = pbs_read_whole,
    .part_options = pbs_part_options,
    .describe_part = pbs_describe_part,
    .prepare_job_booking = pbs_convert_jobs,
};

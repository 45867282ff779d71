/* Booking the nodes of a running job. PBS lets only the job's owner make a reservation of it, so
 * this process does that, and changes the request to adopt the result. */
#include "cli/ask.h"
#include "cli/submit/pbs/pbs_job.h"
#include "plan/record.h"

static char *bare_id(struct cli *cli, const Share *share)
{
    return arena_strndup(cli->arena, share->job, strcspn(share->job, "."));
}

static void convert(struct cli *cli, const JobReport *report, Share *share)
{
    const char *remote, *id = bare_id(cli, share);
    struct command command = batch_command(cli, report, "pbs_rsub", &remote);
    words_add(cli->arena, &command.argv, "--job");
    words_add(cli->arena, &command.argv,
              remote ? arena_printf(cli->arena, "%s.%s", id, remote) : id);
    struct process_result result = process_run(cli->arena, &command);
    if (!result.succeeded || result.output[0] != 'R')
        cli_fail(cli, EXIT_REFUSED, "not_allowed",
                 "PBS made no reservation of job %s@%s: %s. Only the job's owner can do that", id,
                 share->partition, result.summary);
    share->native = arena_strndup(cli->arena, result.output, strcspn(result.output, ". \n"));
}

void pbs_convert_jobs(struct cli *cli, Create *create)
{
    if (create->slots[0]->start > cli->now)
        return;
    const Reply *reply = ask_check(cli, client_foreign(cli_client(cli), cli->arena));
    const JobReport **pending = NULL;
    size_t count = 0;
    PB_EACH (JobReport, report, reply, job_reports) {
        Share *share = need_share(create->spec->need, report->partition);
        if (!share || batch_of(report) != &BATCH_PBS)
            continue;
        if (strchr(share->job, ','))
            cli_bad_input(cli, "PBS makes a reservation of one job; name one job of %s",
                          share->partition);
        /* An earlier try may have converted the job already. */
        PB_EACH (Job, job, report, jobs)
            share->native = text_equal(job->id, bare_id(cli, share)) ? job->native : share->native;
        if (!share->native[0])
            ARENA_PUSH(cli->arena, pending, count, report);
    }
    /* Converting cannot be undone without ending the job, so a dry run comes first. */
    if (count)
        ask_check(cli, client_create(cli_client(cli), cli->arena, create, true));
    for (size_t i = 0; i < count; i++)
        convert(cli, pending[i], need_share(create->spec->need, pending[i]->partition));
}

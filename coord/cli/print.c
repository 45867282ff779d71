#include "cli/print.h"

#include <time.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/print_record.h"
#include "cli/table.h"
#include "plan/record.h"

void print_jobs(struct cli *cli, Job *const *jobs, size_t count, const char *indent)
{
    struct table table = {.cli = cli};
    table_row(&table, "JOB\tUSER\tSTATE\tUNTIL\tHOSTS");
    for (size_t i = 0; i < count; i++) {
        const Job *job = jobs[i];
        table_row(&table, "%s@%s\t%s\t%s\t%s\t%s", job->id, job->partition, job->user, job->state,
                  !job->running         ? ""
                  : job->end < TIME_MAX ? print_time(cli, job->end)
                                        : "no limit",
                  text_shorten(cli->arena, job->nodes, 60));
    }
    table_print(&table, indent, true);
}

static void print_impacts(struct cli *cli, const Reply *reply)
{
    struct table table = {.cli = cli};
    table_row(&table, "RESERVATION\tSTART\tHOSTS\tOUTCOME");
    PB_EACH (Impact, impact, reply, impacts)
        table_row(&table, "%s%s%s\t%s\t%s\t%s", impact->id, impact->id[0] ? " " : "",
                  text_shorten(cli->arena, impact->name, 40), print_time(cli, impact->start),
                  text_shorten(cli->arena, impact->nodes, 60), outcome_of_impact(impact));
    cli_print(cli, "\nReservations under it:\n");
    table_print(&table, "  ", true);
}

static void print_affected_jobs(struct cli *cli, const Reply *reply, const char *fate)
{
    Reply *plain = PB_NEW(cli->arena, reply);
    struct table table = {.cli = cli};
    table_row(&table, "JOB\tUSER\tSTATE\tOUTCOME\tLOST NODE-HOURS");
    PB_EACH (Job, job, reply, jobs) {
        if (job->effect[0])
            table_row(&table, "%s@%s\t%s\t%s\t%s\t%s", job->id, job->partition, job->user,
                      job->state, job->effect,
                      job->lost_node_seconds
                          ? arena_printf(cli->arena, "%.2f", (double)job->lost_node_seconds / HOUR)
                          : "");
        else
            PB_ADD(cli->arena, plain, jobs, job);
    }
    if (plain->n_jobs) {
        cli_print(cli, "\nJobs %s:\n", fate);
        print_jobs(cli, plain->jobs, plain->n_jobs, "  ");
    }
    if (table.count > 1) {
        cli_print(cli, "\nJobs that the change affects:\n");
        table_print(&table, "  ", true);
    }
}

/* Returns the record, or NULL if it has printed all as JSON. */
static const Record *begin_outcome(struct cli *cli, struct request_outcome outcome)
{
    const Record *record = ask_record_in(cli, outcome.reply);
    if (outcome.kind == OUTCOME_BOOKED && outcome.reply->n_silent)
        cli_warn(cli, "what is booked in %s could not be counted against the budget",
                 text_join(cli->arena, outcome.reply->silent, outcome.reply->n_silent, ", "));
    cli->now = time(NULL); /* The request may have taken a while. */
    outcome.is_dry_run = cli_has(cli, FLAG_DRY_RUN);
    if (cli->json)
        cli_print_json(cli, render_outcome(cli->arena, outcome, record, cli->now));
    return cli->json ? NULL : record;
}

void print_outcome(struct cli *cli, struct request_outcome outcome)
{
    const Reply *reply = outcome.reply;
    const Record *record = begin_outcome(cli, outcome);
    bool is_maintenance = outcome.kind == OUTCOME_MAINTENANCE_BOOKED;
    if (!record)
        return;
    if (cli_has(cli, FLAG_DRY_RUN))
        cli_print(cli, "Dry run: nothing was changed.\n");
    else if ((outcome.kind == OUTCOME_BOOKED || is_maintenance) && !isatty(STDOUT_FILENO))
        cli_print(cli, "%s\n", record->id); /* Scripts take the new id from the first line. */
    struct activity activity = activity_add_up(cli->arena, outcome.activity);
    print_record(cli, record, activity);
    if (activity.others.n_jobs) {
        cli_print(cli, "\n%s:\n",
                  activity.others.n_jobs < activity.others.count ? "Some of the jobs on its nodes"
                                                                 : "Jobs on its nodes");
        print_jobs(cli, activity.others.jobs, activity.others.n_jobs, "  ");
    }
    if (reply->n_impacts)
        print_impacts(cli, reply);
    print_affected_jobs(cli, reply, outcome_for_jobs(outcome));
    if (reply->hidden_jobs)
        cli_print(cli, "\nIt affects %u job%s of other users.\n", reply->hidden_jobs,
                  text_plural(reply->hidden_jobs));
    bool is_urgent = outcome.kind == OUTCOME_BOOKED && spec_is_urgent(record->spec);
    if ((is_maintenance || is_urgent) && !record->spec->when_idle && !reply->n_impacts &&
        !reply->n_jobs)
        cli_print(cli, "\nNo reservation or running job is in its way.\n");
}

void print_outcome_briefly(struct cli *cli, struct request_outcome outcome, const char *text)
{
    if (!begin_outcome(cli, outcome))
        return;
    cli_print(cli, "%s", text);
    PB_EACH (Impact, impact, outcome.reply, impacts)
        cli_warn(cli, "%s is under it, and %s", impact->id[0] ? impact->id : impact->name,
                 outcome_of_impact(impact));
    PB_EACH (Job, job, outcome.reply, jobs)
        cli_warn(cli, "job %s@%s: %s", job->id, job->partition,
                 job->effect[0] ? job->effect : outcome_for_jobs(outcome));
}

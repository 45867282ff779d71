/* The commands that read one reservation. */
#include <time.h>

#include "base/hostlist.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "client/usage.h"
#include "patch/occurrences.h"
#include "plan/record.h"
#include "plan/update.h"

void verb_show(struct cli *cli)
{
    struct request_outcome outcome = {OUTCOME_SHOWN, ask_about(cli, REQUEST__BODY_SHOW)};
    outcome.activity =
        client_activity(cli_client(cli), cli->arena, ask_record_in(cli, outcome.reply), time(NULL));
    print_outcome(cli, outcome);
}

void verb_history(struct cli *cli)
{
    const Record *record = ask_record_in(cli, ask_about(cli, REQUEST__BODY_SHOW));
    if (cli->json) {
        cli_print_json(cli, render_history(cli->arena, record));
        return;
    }
    struct table table = {.cli = cli};
    table_row(&table, "WHEN\tWHO\tWHERE\tWHAT\tDETAIL");
    PB_EACH (HistoryEntry, entry, record, history)
        table_row(&table, "%s\t%s\t%s\t%s\t%s", print_time(cli, entry->at),
                  entry->user[0] ? entry->user : "(resv)", entry->peer, entry->action,
                  entry->detail);
    table_print(&table, "", true);
}

void verb_hosts(struct cli *cli)
{
    const Record *record = ask_record_in(cli, ask_about(cli, REQUEST__BODY_SHOW));
    const Slot *slot = update_or_current_slot(cli->arena, record, cli->now);
    Failure failure = FAILURE__INIT;
    if (cli_has(cli, FLAG_OCCURRENCE))
        slot = patch_find_occurrence(cli->arena, record,
                                     input_occurrence(cli, input_zone(cli, record->spec->series)),
                                     &failure);
    if (failure.status || !client_check_has_hosts(cli->arena, record, &failure))
        cli_fail_with(cli, &failure);
    struct words hosts = slot_hosts_in(cli->arena, slot, input_partitions(cli));
    if (cli->json)
        cli_print_json(cli, render_texts(hosts.items, hosts.count));
    else if (cli_has(cli, FLAG_FOLD))
        cli_print(cli, "%s\n", hostlist_fold(cli->arena, hosts, HOSTLIST_PORTABLE));
    else if (hosts.count)
        cli_print(cli, "%s\n", text_join(cli->arena, hosts.items, hosts.count, "\n"));
}

static void print_past_jobs(struct cli *cli, const Reply *reply)
{
    struct table table = {.cli = cli};
    table_row(&table, "JOB\tUSER\tACCOUNT\tSTATE\tSTART\tRAN FOR\tHOSTS");
    PB_EACH (Job, job, reply, jobs)
        table_row(&table, "%s@%s\t%s\t%s\t%s\t%s\t%s\t%s", job->id, job->partition, job->user,
                  job->account, job->state, job->start ? print_time(cli, job->start) : "",
                  job->has_ended ? duration_format(cli->arena, job->elapsed) : "",
                  text_shorten(cli->arena, job->nodes, 60));
    table_print(&table, "", true);
}

void verb_jobs(struct cli *cli)
{
    Reply *reply = ask_about(cli, REQUEST__BODY_JOB_QUERY);
    bool is_past = false;
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    PB_EACH (JobReport, report, reply, job_reports) {
        if (report->error[0])
            cli_warn(cli, "%s: %s; its jobs are as last seen", report->partition, report->error);
        else if (report->activity->trouble[0])
            cli_warn(cli, "%s: %s; some of its jobs may be missing", report->partition,
                     report->activity->trouble);
        reply->hidden_jobs += report->hidden_jobs;
        PB_EACH (Job, job, report, jobs) {
            PB_ADD(cli->arena, reply, jobs, job);
            is_past |= job->has_ended;
        }
    }
    if (cli->json)
        cli_print_json(cli, render_reported_jobs(cli->arena, reply));
    else if (is_past)
        print_past_jobs(cli, reply);
    else if (reply->n_jobs)
        print_jobs(cli, reply->jobs, reply->n_jobs, "");
    else if (!reply->hidden_jobs)
        cli_print(cli, "No jobs.\n");
    if (reply->hidden_jobs)
        cli_warn(cli, "%u job%s of other users %s not shown, since the site is private",
                 reply->hidden_jobs, text_plural(reply->hidden_jobs),
                 reply->hidden_jobs == 1 ? "is" : "are");
}

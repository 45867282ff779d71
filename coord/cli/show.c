/* The commands that read one reservation. */
#include <time.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "client/usage.h"
#include "patch/occurrences.h"
#include "plan/record.h"

#define WAIT_FIRST_MS 50
#define WAIT_MS_MAX 500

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
    const Slot *slot = record_current_slot(record, cli->now);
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

struct progress {
    size_t wanted, ready;
    int64_t asked_at;
};

static void show_progress(struct cli *cli, const Record *record, struct progress *shown)
{
    struct progress now = {.asked_at = time(NULL)};
    if (now.asked_at == shown->asked_at)
        return;
    const Reply *reply = client_cloud(cli_client(cli), cli->arena);
    PB_EACH (PoolReport, pool, reply, pools)
        PB_EACH (CloudNodeReport, node, pool, busy) {
            now.wanted += text_equal(node->reservation, record->id);
            now.ready += text_equal(node->reservation, record->id) && node->ready;
        }
    if (now.wanted && (now.wanted != shown->wanted || now.ready != shown->ready))
        cli_warn(cli, "%zu of %zu cloud nodes are up", now.ready, now.wanted);
    *shown = now;
}

/* NULL while there is reason to wait on, as there is for a daemon that restarts or peers that are
 * down. */
static const Reply *poll_state(struct cli *cli, const char *wanted, bool is_first, bool is_last,
                               struct progress *progress)
{
    const Reply *reply = client_show(cli_client(cli), cli->arena, cli->arguments.items[0]);
    if (reply->failure->status == FAILURE__STATUS__UNKNOWN && !is_first && !is_last)
        return NULL;

    const Record *record = ask_record_in(cli, reply);
    const char *state = record_state(cli->arena, record, time(NULL));
    /* A reservation that runs counts as confirmed too. */
    if (text_equal(state, wanted) ||
        (text_equal(wanted, "confirmed") && text_equal(state, "running")))
        return reply;
    if (record_is_over(record, time(NULL)) || text_equal(wanted, "pending") ||
        (text_equal(wanted, "requested") && record->phase == PHASE__LIVE))
        cli_fail(cli, EXIT_REFUSED, "over", "%s is %s, and will not be %s", record->id, state,
                 wanted);
    if (is_last)
        cli_fail(cli, EXIT_REFUSED, "timeout", "%s is still %s, and not %s, after %s", record->id,
                 state, wanted, cli_value(cli, FLAG_TIMEOUT));
    show_progress(cli, record, progress);
    return NULL;
}

void verb_wait(struct cli *cli)
{
    const char *wanted = input_state(cli, true);
    struct progress progress = {0};
    int64_t limit_ms =
        cli_has(cli, FLAG_TIMEOUT) ? input_length(cli, FLAG_TIMEOUT) * 1000 : INT64_MAX;
    struct timespec began, now;
    clock_gettime(CLOCK_MONOTONIC, &began);
    cli_config(cli);
    /* It may wait for days, so the memory of each poll is freed. */
    cli->lasting = cli->arena;
    cli->arena = arena_create();
    for (unsigned pause_ms = WAIT_FIRST_MS;; pause_ms = MIN(pause_ms * 2, WAIT_MS_MAX)) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        bool is_last =
            (now.tv_sec - began.tv_sec) * 1000 + (now.tv_nsec - began.tv_nsec) / 1000000 >=
            limit_ms;
        const Reply *reply = poll_state(cli, wanted, pause_ms == WAIT_FIRST_MS, is_last, &progress);
        if (reply) {
            print_outcome(cli, (struct request_outcome){OUTCOME_SHOWN, reply});
            return;
        }
        arena_reset(cli->arena);
        usleep(pause_ms * 1000);
    }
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

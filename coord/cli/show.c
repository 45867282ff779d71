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
#include "plan/record.h"

#define WAIT_FIRST_MS 50
#define WAIT_MS_MAX 500

void verb_show(struct cli *cli)
{
    print_outcome(cli, ask_about(cli, REQUEST__BODY_SHOW), NULL);
}

void verb_history(struct cli *cli)
{
    const Record *record = ask_record_in(cli, ask_about(cli, REQUEST__BODY_SHOW));
    json_object *json = cli->json ? json_object_new_array() : NULL;
    struct table table = {.cli = cli};
    table_row(&table, "WHEN\tWHO\tWHERE\tWHAT\tDETAIL");
    PB_EACH (HistoryEntry, line, record, history) {
        table_row(&table, "%s\t%s\t%s\t%s\t%s", print_time(cli, line->at),
                  line->user[0] ? line->user : "(resv)", line->peer, line->action, line->detail);
        if (!json)
            continue;
        json_object *item = json_add_object(json);
        json_put_time(cli->arena, item, "time", line->at);
        json_put_text(item, "user", line->user[0] ? line->user : NULL);
        json_put_text(item, "peer", line->peer);
        json_put_text(item, "action", line->action);
        json_put_text(item, "detail", line->detail);
    }
    if (json)
        cli_print_json(cli, json);
    else
        table_print(&table, "", true);
}

void verb_hosts(struct cli *cli)
{
    const Record *record = ask_record_in(cli, ask_about(cli, REQUEST__BODY_SHOW));
    const Slot *slot = cli_has(cli, FLAG_OCCURRENCE) ? input_occurrence(cli, record)
                                                     : record_current_slot(record, cli->now);
    struct words only = input_partitions(cli), hosts = {0};
    struct error error;
    if (record->phase == PHASE__DELETED || record->phase == PHASE__ABORTED)
        cli_fail(cli, EXIT_REFUSED, "over", "%s is %s, and has no hosts", record->id,
                 record_state(cli->arena, record, cli->now));
    for (size_t i = 0; slot && i < slot->n_shards; i++)
        if (!only.count || words_have(only.items, only.count, slot->shards[i]->partition))
            hostlist_expand(cli->arena, slot->shards[i]->nodes, &hosts, &error);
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
    const Reply *reply = ask_and_see(cli, client_request(cli->arena, REQUEST__BODY_CLOUD, ""));
    PB_EACH (PoolReport, pool, reply, pools)
        PB_EACH (CloudNodeReport, node, pool, busy) {
            now.wanted += text_equal(node->reservation, record->id);
            now.ready += text_equal(node->reservation, record->id) && node->ready;
        }
    if (now.wanted && (now.wanted != shown->wanted || now.ready != shown->ready))
        cli_warn(cli, "%zu of %zu cloud nodes are up", now.ready, now.wanted);
    *shown = now;
}

/* The answer once there is one. A daemon that restarts, or a jury that is short for a while, is
 * waited for. */
static const Reply *look_once(struct cli *cli, const char *wanted, bool is_first, bool is_last,
                              struct progress *progress)
{
    const Reply *reply =
        ask_and_see(cli, client_request(cli->arena, REQUEST__BODY_SHOW, cli->arguments.items[0]));
    if (reply->failure->status == FAILURE__STATUS__UNKNOWN && !is_first && !is_last)
        return NULL;
    if (reply->failure->status)
        cli_fail_as(cli, reply);
    const Record *record = ask_record_in(cli, reply);
    const char *state = record_state(cli->arena, record, time(NULL));
    /* What runs has been confirmed. */
    if (text_equal(state, wanted) ||
        (text_equal(wanted, "confirmed") && text_equal(state, "running")))
        return reply;
    if (record->phase != PHASE__LIVE || text_equal(state, "finished") ||
        text_equal(wanted, "pending"))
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
    /* It may wait for days, so each look is freed. */
    cli->lasting = cli->arena;
    cli->arena = arena_create();
    for (unsigned pause_ms = WAIT_FIRST_MS;; pause_ms = MIN(pause_ms * 2, WAIT_MS_MAX)) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        bool is_last =
            (now.tv_sec - began.tv_sec) * 1000 + (now.tv_nsec - began.tv_nsec) / 1000000 >=
            limit_ms;
        const Reply *reply = look_once(cli, wanted, pause_ms == WAIT_FIRST_MS, is_last, &progress);
        if (reply) {
            print_outcome(cli, reply, NULL);
            return;
        }
        arena_reset(cli->arena);
        usleep(pause_ms * 1000);
    }
}

void verb_jobs(struct cli *cli)
{
    Reply *reply = ask_about(cli, REQUEST__BODY_JOB_QUERY);
    json_object *json = cli->json ? json_object_new_array() : NULL;
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    PB_EACH (JobReport, report, reply, job_reports) {
        if (report->error[0])
            cli_warn(cli, "%s: %s; its jobs are as last seen", report->partition, report->error);
        PB_EACH (Job, job, report, jobs) {
            PB_ADD(cli->arena, reply, jobs, job);
            if (json)
                json_object_array_add(json, render_job(cli->arena, job));
        }
    }
    if (json)
        cli_print_json(cli, json);
    else if (reply->n_jobs)
        print_jobs(cli, reply->jobs, reply->n_jobs, "");
    else
        cli_print(cli, "No jobs.\n");
}

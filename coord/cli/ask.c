#include "cli/ask.h"

#include <errno.h>
#include <unistd.h>

#include "plan/record.h"

#define UNSETTLED_MAX 2

static Reply *unknown(struct cli *cli, const char *code, const char *message)
{
    Reply *reply = PB_NEW(cli->arena, reply);
    reply->failure->status = FAILURE__STATUS__UNKNOWN;
    reply->failure->code = pb_text(code);
    reply->failure->message = pb_text(message);
    return reply;
}

static const char *how_to_find_out(struct cli *cli, const Request *request)
{
    if (request->dry_run || request->body_case > REQUEST__BODY_DELETE)
        return "Try again, or ask another peer";
    if (request->body_case != REQUEST__BODY_CREATE)
        return arena_printf(cli->arena,
                            "The change may or may not have been made: look with 'resv show %s'",
                            request->id);
    return request->create->retry_key[0]
               ? "It may or may not be booked: repeat the command at this peer, with the same --key"
               : "It may or may not be booked: look with 'resv list'. With --key a command is safe "
                 "to repeat";
}

Reply *ask_and_see(struct cli *cli, const Request *request)
{
    const struct config *config = cli_config(cli);
    struct error error;
    if (cli->socket <= 0 && (cli->socket = client_connect(config->socket)) < 0)
        return unknown(cli, "unreachable",
                       arena_printf(cli->arena,
                                    "cannot reach resvd at %s: %s. Nothing was changed. Is 'resvd "
                                    "--config %s' running?",
                                    config->socket, strerror(errno), config->file));
    Reply *reply = client_call(cli->arena, cli->socket, request, &error);
    if (reply)
        return reply;
    close(cli->socket);
    cli->socket = 0;
    return unknown(cli, "outcome_unknown",
                   arena_printf(cli->arena, "%s. %s", error.text, how_to_find_out(cli, request)));
}

Reply *ask(struct cli *cli, const Request *request)
{
    Reply *reply = ask_and_see(cli, request);
    if (reply->failure->status)
        cli_fail_as(cli, reply);
    return reply;
}

Reply *ask_about(struct cli *cli, Request__BodyCase body)
{
    Reply *reply = ask(cli, client_request(cli->arena, body, cli->arguments.items[0]));
    if (reply->unconfirmed)
        cli_warn(cli, "too few of its jurors answer, so this may be out of date");
    return reply;
}

Record *ask_record_in(struct cli *cli, const Reply *reply)
{
    Record *record = reply->n_records ? PB_UNPACK(cli->arena, record, reply->records[0]) : NULL;
    if (!record)
        cli_fail(cli, EXIT_UNKNOWN, "outcome_unknown",
                 "resvd's answer has no reservation in it; look with 'resv list'");
    return record;
}

void ask_warn_of_silent(struct cli *cli, char *const *peers, size_t count)
{
    if (count)
        cli_warn(cli, "no answer from %s, so this may be incomplete",
                 text_join(cli->arena, peers, count, ", "));
}

void ask_require_all(struct cli *cli, struct words silent, const char *cure)
{
    words_sort(&silent);
    if (silent.count)
        cli_fail(cli, EXIT_UNKNOWN, "incomplete",
                 "no answer from %s, so the result would be incomplete; see 'resv status', or %s",
                 text_join(cli->arena, silent.items, silent.count, ", "), cure);
}

static int by_start(const void *left, const void *right, void *now)
{
    const Record *a = *(Record *const *)left, *b = *(Record *const *)right;
    const Slot *first = record_current_slot(a, *(int64_t *)now),
               *second = record_current_slot(b, *(int64_t *)now);
    int64_t difference = (first ? first->start : 0) - (second ? second->start : 0);
    return difference ? (difference > 0) - (difference < 0) : strverscmp(a->id, b->id);
}

static void report_gaps(struct cli *cli, struct words silent, size_t unsettled)
{
    if (cli->needs_all_peers && (silent.count || unsettled))
        cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                 "not every peer answers, so what the site has is not known. Nothing was changed; "
                 "see 'resv status'");
    if (unsettled && cli_has(cli, FLAG_COMPLETE))
        cli_fail(cli, EXIT_UNKNOWN, "incomplete",
                 "too few jurors answer to settle %zu reservation%s; see 'resv status'", unsettled,
                 text_plural(unsettled));
    if (unsettled)
        cli_warn(cli,
                 "%zu reservation%s may be missing or out of date, since too few jurors answer",
                 unsettled, text_plural(unsettled));
}

Record **ask_list(struct cli *cli, bool with_past, size_t *count)
{
    Request *request = client_request(cli->arena, REQUEST__BODY_LIST, "");
    Record **records = NULL;
    struct words silent = {0}, undecided = {0};
    size_t found = 0;
    request->list = PB_NEW(cli->arena, list);
    request->list->with_past = with_past;
    do {
        const Reply *reply = ask(cli, request);
        for (size_t i = 0; i < reply->n_records; i++) {
            Record *record = record_unpack(cli->arena, reply->records[i]);
            if (record)
                ARENA_PUSH(cli->arena, records, found, record);
        }
        PB_EACH (char, peer, reply, silent)
            words_add(cli->arena, &silent, peer);
        PB_EACH (char, id, reply, undecided)
            words_add(cli->arena, &undecided, id);
        PB_SHARE(request->list, reply, cursors);
    } while (request->list->n_cursors);
    if (cli_has(cli, FLAG_COMPLETE))
        ask_require_all(cli, silent, "leave out --complete");
    ask_warn_of_silent(cli, silent.items, silent.count);
    words_sort(&undecided);
    size_t unsettled = 0;
    for (size_t i = 0; i < undecided.count; i++) {
        /* Each read that finds no majority takes seconds, so only a few are waited for. */
        const Reply *reply = unsettled < UNSETTLED_MAX
                                 ? ask_and_see(cli, client_request(cli->arena, REQUEST__BODY_SHOW,
                                                                   undecided.items[i]))
                                 : NULL;
        unsettled +=
            !reply || reply->unconfirmed || reply->failure->status == FAILURE__STATUS__UNKNOWN;
        if (reply && reply->n_records)
            ARENA_PUSH(cli->arena, records, found, ask_record_in(cli, reply));
    }
    report_gaps(cli, silent, unsettled);
    found = records_keep_newest(records, found);
    *count = 0;
    for (size_t i = 0; i < found; i++) {
        const Record *record = records[i];
        bool over = record->phase != PHASE__LIVE ||
                    (record_end(record) <= cli->now && !record->spec->series->endless);
        if (with_past ? record->phase != PHASE__ABORTED : !over)
            records[(*count)++] = records[i];
    }
    if (*count)
        qsort_r(records, *count, sizeof(Record *), by_start, &cli->now);
    return records;
}

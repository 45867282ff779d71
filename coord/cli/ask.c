#include "cli/ask.h"

#include "client/members.h"

Reply *ask_check(struct cli *cli, Reply *reply)
{
    if (reply->failure->status)
        cli_fail_as(cli, reply);
    return reply;
}

Reply *ask_and_see(struct cli *cli, const Request *request)
{
    return client_send(cli_client(cli), cli->arena, request);
}

Reply *ask(struct cli *cli, const Request *request)
{
    return ask_check(cli, ask_and_see(cli, request));
}

Reply *ask_about(struct cli *cli, Request__BodyCase body)
{
    Reply *reply = ask(cli, client_request(cli->arena, body, cli->arguments.items[0]));
    if (reply->unconfirmed)
        cli_warn(cli, "too few of the peers that store it answer, so this may be out of date");
    return reply;
}

Record *ask_record_in(struct cli *cli, const Reply *reply)
{
    Reply copy = *reply;
    copy.failure = pb_copy(cli->arena, reply->failure);
    Record *record = client_record_in(cli->arena, &copy);
    if (!record)
        cli_fail_as(cli, &copy);
    return record;
}

Record *ask_record(struct cli *cli, const char *id)
{
    return ask_record_in(cli, client_show(cli_client(cli), cli->arena, id));
}

void ask_warn_of_silent(struct cli *cli, char *const *peers, size_t count)
{
    struct words silent = {arena_memdup(cli->arena, peers, count * sizeof *peers), count};
    if (cli_has(cli, FLAG_COMPLETE))
        ask_require_all(cli, silent, "leave out --complete");
    if (count)
        cli_warn(cli, "no answer from %s, so this may be incomplete",
                 text_join(cli->arena, peers, count, ", "));
}

void ask_require_all(struct cli *cli, struct words silent, const char *cure)
{
    Failure failure = FAILURE__INIT;
    if (!client_require_all(cli->arena, silent, cure, &failure))
        cli_fail_with(cli, &failure);
}

void ask_require_whole_list(struct cli *cli, const struct site_list *list, const char *cure)
{
    Failure failure = FAILURE__INIT;
    if (!client_require_whole_list(cli->arena, list, cure, &failure))
        cli_fail_with(cli, &failure);
}

struct records ask_check_list(struct cli *cli, struct site_list list)
{
    ask_check(cli, list.reply);
    if (cli_has(cli, FLAG_COMPLETE))
        ask_require_whole_list(cli, &list, "leave out --complete");
    ask_warn_of_silent(cli, list.silent.items, list.silent.count);
    if (list.undecided)
        cli_warn(cli, "%s", client_describe_undecided(cli->arena, &list));
    return list.records;
}

struct records ask_records_during(struct cli *cli, bool with_past, int64_t start, int64_t end)
{
    return ask_check_list(
        cli, client_list_during(cli_client(cli), cli->arena, with_past, start, end, cli->now));
}

struct records ask_records(struct cli *cli, bool with_past)
{
    return ask_records_during(cli, with_past, 0, 0);
}

Record **ask_list(struct cli *cli, bool with_past, size_t *count)
{
    struct records records = records_without_requests(ask_records(cli, with_past));
    *count = records.count;
    return records.items;
}

struct records ask_filter(struct cli *cli, struct record_filter *filter, struct records records)
{
    struct words silent = client_resolve_members(cli_client(cli), cli->arena, filter, records);
    for (size_t i = 0; i < silent.count; i++)
        silent.items[i] = arena_printf(cli->arena, "the scheduler of %s", silent.items[i]);
    ask_warn_of_silent(cli, silent.items, silent.count);
    return filter_records(cli->arena, filter, records, cli->now);
}

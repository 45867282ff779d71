/* usage. */
#include "view/usage.h"

#include <stdio.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "client/usage.h"

static const Reply *read_usage(struct cli *cli)
{
    struct zone utc = moment_utc();
    int64_t start = input_time(cli, FLAG_START, utc) / DAY * DAY,
            end = cli_has(cli, FLAG_END) ? input_time(cli, FLAG_END, utc)
                                         : usage_default_end(cli->now);
    if (end <= start && cli_has(cli, FLAG_END))
        cli_bad_input(cli,
                      "--end is not after --start; it is the first moment that does not count");
    return ask_check(
        cli, client_usage(cli_client(cli), cli->arena, start, end > start ? end : TIME_MAX));
}

static enum usage_period read_period(struct cli *cli)
{
    enum usage_period by = USAGE_BY_MONTH;
    struct error error;
    if (cli_has(cli, FLAG_BY) && !usage_parse_period(cli_value(cli, FLAG_BY), &by, &error))
        cli_bad_input(cli, "bad --by '%.60s': %s", cli_value(cli, FLAG_BY), error.text);
    return by;
}

static void print_table(struct cli *cli, struct usage_sums sums)
{
    struct table table = {.cli = cli};
    table_row(&table, "PERIOD\tACCOUNT\tNODE-HOURS\tCOST\tSTILL BOOKED\tITS COST");
    for (size_t i = 0; i < sums.count; i++) {
        const struct usage_sum *sum = &sums.items[i];
        table_row(&table, "%s\t%s\t%.2f\t%s\t%.2f\t%s", sum->period,
                  sum->accounts[0] ? sum->accounts : "(none)",
                  (double)sum->used.node_seconds / HOUR, money_format(cli->arena, sum->used.cost),
                  (double)sum->booked.node_seconds / HOUR,
                  money_format(cli->arena, sum->booked.cost));
    }
    table_print(&table, "", true);
}

void verb_usage(struct cli *cli)
{
    cli_exclude(cli, FLAG_CSV, FLAG_JSON);
    enum usage_period by = read_period(cli);
    const Reply *reply = read_usage(cli);
    struct words partitions = input_partitions(cli), silent = {0};
    PB_EACH (char, peer, reply, silent)
        if (filter_allows(partitions, peer))
            words_add(cli->arena, &silent, peer);
    if (!cli_has(cli, FLAG_ALLOW_PARTIAL))
        ask_require_all(cli, silent, "add --allow-partial");
    ask_warn_of_silent(cli, silent.items, silent.count);
    struct usage_sums sums =
        usage_add_up(cli->arena, reply, by, input_names(cli, FLAG_ACCOUNTS), partitions);
    if (cli->json)
        cli_print_json(cli, render_usage(cli->arena, sums));
    else if (cli_has(cli, FLAG_CSV))
        fputs(render_usage_csv(cli->arena, sums), stdout);
    else if (sums.count)
        print_table(cli, sums);
    else
        cli_print(cli, "Nothing was used or is booked in that period.\n");
}

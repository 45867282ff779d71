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

static const Reply *read_usage(struct cli *cli, enum usage_period by)
{
    struct zone utc = moment_utc();
    int64_t start = input_time(cli, FLAG_START, utc) / DAY * DAY,
            end = cli_has(cli, FLAG_END) ? input_time(cli, FLAG_END, utc)
                                         : usage_default_end(cli->now);
    if (end <= start && cli_has(cli, FLAG_END))
        cli_bad_input(cli,
                      "--end is not after --start; it is the first moment that does not count");
    return ask_check(cli, client_usage(cli_client(cli), cli->arena, start,
                                       end > start ? end : TIME_MAX, usage_detail_for(by)));
}

static enum usage_period read_period(struct cli *cli)
{
    enum usage_period by = USAGE_BY_MONTH;
    struct error error;
    if (cli_has(cli, FLAG_BY) && !usage_parse_period(cli_value(cli, FLAG_BY), &by, &error))
        cli_bad_input(cli, "bad --by '%.60s': %s", cli_value(cli, FLAG_BY), error.text);
    return by;
}

static const char *or_else(const char *text, const char *absent)
{
    return text[0] ? text : absent;
}

static char *describe_use(struct arena *arena, const struct usage_sum *sum)
{
    return usage_is_known(sum)
               ? arena_printf(arena, "%.2f%s", (double)sum->used_node_seconds / HOUR,
                              sum->lacks_use ? "+" : "")
               : "?";
}

static void print_table(struct cli *cli, struct usage_sums sums)
{
    struct arena *arena = cli->arena;
    struct table table = {.cli = cli};
    /* The columns that a grouping leaves empty are not printed. */
    table_row(&table, "PERIOD\tRESERVATION\tNAME\tUSER\tACCOUNT\tNODE-HOURS\tUSED\tCOST\tSTILL "
                      "BOOKED\tITS COST\tUSE FROM\tLICENCE-HOURS\tLICENCES BOOKED");
    for (size_t i = 0; i < sums.count; i++) {
        const struct usage_sum *sum = &sums.items[i];
        table_row(&table, "%s\t%s\t%s\t%s\t%s\t%.2f\t%s\t%s\t%.2f\t%s\t%s\t%s\t%s",
                  sums.by < USAGE_BY_USER ? sum->period : "",
                  or_else(sum->id, sums.by == USAGE_BY_RESERVATION ? "(others)" : ""), sum->name,
                  or_else(sum->user, sums.by == USAGE_BY_USER ? "(unknown)" : ""),
                  or_else(sum->accounts, sums.by == USAGE_BY_USER ? "" : "(none)"),
                  (double)sum->reserved.node_seconds / HOUR, describe_use(arena, sum),
                  money_format(arena, sum->reserved.cost), (double)sum->booked.node_seconds / HOUR,
                  money_format(arena, sum->booked.cost), text_or_empty(usage_source_of(sum)),
                  usage_license_hours(arena, sum, false), usage_license_hours(arena, sum, true));
    }
    table_print(&table, "", true);
}

void verb_usage(struct cli *cli)
{
    cli_exclude(cli, FLAG_CSV, FLAG_JSON);
    enum usage_period by = read_period(cli);
    const Reply *reply = read_usage(cli, by);
    struct words partitions = input_partitions(cli), silent = {0};
    PB_EACH (char, peer, reply, silent)
        if (filter_allows(partitions, peer))
            words_add(cli->arena, &silent, peer);
    if (!cli_has(cli, FLAG_ALLOW_PARTIAL))
        ask_require_all(cli, silent, "add --allow-partial");
    ask_warn_of_silent(cli, silent.items, silent.count);
    struct usage_sums sums =
        usage_add_up(cli->arena, reply, by, input_names(cli, FLAG_ACCOUNTS), partitions);
    for (size_t i = 0; i < sums.troubles.count; i++)
        cli_warn(cli, "%s", sums.troubles.items[i]);
    if (cli->json)
        cli_print_json(cli, render_usage(cli->arena, sums));
    else if (cli_has(cli, FLAG_CSV))
        fputs(render_usage_csv(cli->arena, sums), stdout);
    else if (sums.count)
        print_table(cli, sums);
    else
        cli_print(cli, "Nothing was used or is booked in that period.\n");
}

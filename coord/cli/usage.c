/* usage. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/table.h"
#include "cli/verbs.h"

struct sum {
    char *period;
    const char *accounts;
    uint64_t node_seconds[2], cost[2]; /* used, and still to come */
};

struct sums {
    struct sum *items;
    size_t count;
};

static int64_t utc(const void *zone, int64_t moment)
{
    (void)zone;
    (void)moment;
    return 0;
}

static Period *read_period(struct cli *cli)
{
    struct zone zone = {utc, NULL};
    struct tm fields;
    gmtime_r(&(time_t){cli->now}, &fields);
    Period *period = PB_NEW(cli->arena, period);
    period->start = cli_has(cli, FLAG_START) ? input_time(cli, FLAG_START, zone) / DAY * DAY : 0;
    period->end = cli_has(cli, FLAG_END)
                      ? input_time(cli, FLAG_END, zone)
                      : timegm(&(struct tm){
                            .tm_year = fields.tm_year, .tm_mon = fields.tm_mon + 2, .tm_mday = 1});
    if (period->end <= period->start && cli_has(cli, FLAG_END))
        cli_bad_input(cli,
                      "--end is not after --start; it is the first moment that does not count");
    period->end = period->end > period->start ? period->end : TIME_MAX;
    return period;
}

/* How much of a date names its period. */
static size_t read_period_length(struct cli *cli)
{
    static const char *const names[] = {"day", "month", "year", "total"};
    static const size_t lengths[] = {10, 7, 4, 0};
    const char *by = cli_has(cli, FLAG_BY) ? cli_value(cli, FLAG_BY) : "month";
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(by, names[i]))
            return lengths[i];
    cli_bad_input(cli, "bad --by '%.60s': write day, month, year or total", by);
}

static int in_order(const void *left, const void *right)
{
    const struct sum *a = left, *b = right;
    int order = strcmp(a->period, b->period);
    return order ? order : strcmp(a->accounts, b->accounts);
}

static bool is_shown(struct cli *cli, const UsageRow *row, struct words partitions)
{
    struct words only = input_names(cli, FLAG_ACCOUNTS),
                 own = text_split(cli->arena, row->accounts, ",");
    bool shown = !only.count;
    for (size_t i = 0; i < own.count; i++)
        shown |= input_allows(only, own.items[i]);
    return shown && input_allows(partitions, row->partition);
}

static struct sums add_up(struct cli *cli, const Reply *reply, struct words partitions,
                          size_t period_length)
{
    struct sums all = {0};
    PB_EACH (UsageRow, row, reply, usage) {
        struct sum sum = {
            period_length
                ? arena_strndup(cli->arena, moment_iso(cli->arena, row->day), period_length)
                : "total",
            .accounts = row->accounts};
        sum.node_seconds[row->booked != 0] = row->node_seconds;
        sum.cost[row->booked != 0] = row->cost;
        if (is_shown(cli, row, partitions))
            ARENA_PUSH(cli->arena, all.items, all.count, sum);
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, in_order);
    struct sums merged = {all.items, 0};
    for (size_t i = 0; i < all.count; i++) {
        struct sum sum = all.items[i],
                   *last = merged.count ? &merged.items[merged.count - 1] : NULL;
        bool continues = last && text_equal(last->period, sum.period) &&
                         text_equal(last->accounts, sum.accounts);
        for (size_t k = 0; continues && k < 2; k++) {
            last->node_seconds[k] += sum.node_seconds[k];
            last->cost[k] += sum.cost[k];
        }
        if (!continues)
            merged.items[merged.count++] = sum;
    }
    return merged;
}

/* Quoted, and with an apostrophe before what a spreadsheet would take for a formula. */
static char *csv_text(struct arena *arena, const char *text)
{
    return arena_printf(arena, "\"%s%s\"", text[0] && strchr("=+-@ ", text[0]) ? "'" : "",
                        text_replace(arena, text_escape(arena, text, ""), "\"", "\"\""));
}

static double hours(uint64_t seconds)
{
    return (double)seconds / HOUR;
}

static void print_csv(struct cli *cli, struct sums sums)
{
    fputs("period,account,node_hours,cost,booked_node_hours,booked_cost\r\n", stdout);
    for (const struct sum *sum = sums.items; sum && sum < sums.items + sums.count; sum++)
        printf("%s,%s,%.4f,%.4f,%.4f,%.4f\r\n", sum->period, csv_text(cli->arena, sum->accounts),
               hours(sum->node_seconds[0]), (double)sum->cost[0] / MONEY_UNIT,
               hours(sum->node_seconds[1]), (double)sum->cost[1] / MONEY_UNIT);
}

static void print_as_json(struct cli *cli, struct sums sums)
{
    json_object *json = json_object_new_array();
    for (const struct sum *sum = sums.items; sum && sum < sums.items + sums.count; sum++) {
        json_object *item = json_add_object(json);
        json_put_text(item, "period", sum->period);
        json_put_text(item, "account", sum->accounts[0] ? sum->accounts : NULL);
        for (size_t k = 0; k < 2; k++) {
            json_put_decimal(cli->arena, item, k ? "booked_node_hours" : "node_hours",
                             hours(sum->node_seconds[k]));
            json_put_decimal(cli->arena, item, k ? "booked_cost" : "cost",
                             (double)sum->cost[k] / MONEY_UNIT);
        }
    }
    cli_print_json(cli, json);
}

void verb_usage(struct cli *cli)
{
    cli_exclude(cli, FLAG_CSV, FLAG_JSON);
    size_t period_length = read_period_length(cli);
    Request *request = client_request(cli->arena, REQUEST__BODY_USAGE, "");
    request->usage = read_period(cli);
    const Reply *reply = ask(cli, request);
    struct words partitions = input_partitions(cli), silent = {0};
    PB_EACH (char, peer, reply, silent)
        if (input_allows(partitions, peer))
            words_add(cli->arena, &silent, peer);
    if (!cli_has(cli, FLAG_ALLOW_PARTIAL))
        ask_require_all(cli, silent, "add --allow-partial");
    ask_warn_of_silent(cli, silent.items, silent.count);
    struct sums sums = add_up(cli, reply, partitions, period_length);
    if (cli->json || cli_has(cli, FLAG_CSV)) {
        (cli->json ? print_as_json : print_csv)(cli, sums);
        return;
    }
    struct table table = {.cli = cli};
    table_row(&table, "PERIOD\tACCOUNT\tNODE-HOURS\tCOST\tSTILL BOOKED\tITS COST");
    for (const struct sum *sum = sums.items; sum && sum < sums.items + sums.count; sum++)
        table_row(&table, "%s\t%s\t%.2f\t%s\t%.2f\t%s", sum->period,
                  sum->accounts[0] ? sum->accounts : "(none)", hours(sum->node_seconds[0]),
                  money_format(cli->arena, sum->cost[0]), hours(sum->node_seconds[1]),
                  money_format(cli->arena, sum->cost[1]));
    if (sums.count)
        table_print(&table, "", true);
    else
        cli_print(cli, "Nothing was used or is booked in that period.\n");
}

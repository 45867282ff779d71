#include "view/usage.h"

#include <stdlib.h>
#include <time.h>

#include "base/moment.h"
#include "base/quantity.h"

int64_t usage_default_end(int64_t now)
{
    struct tm fields;
    gmtime_r(&(time_t){now}, &fields);
    return timegm(
        &(struct tm){.tm_year = fields.tm_year, .tm_mon = fields.tm_mon + 2, .tm_mday = 1});
}

static const char *period_of(struct arena *arena, int64_t day, enum usage_period by)
{
    static const size_t date_lengths[] = {
        [USAGE_BY_DAY] = 10, [USAGE_BY_MONTH] = 7, [USAGE_BY_YEAR] = 4};
    return by == USAGE_IN_TOTAL ? "total"
                                : arena_strndup(arena, moment_iso(arena, day), date_lengths[by]);
}

static bool has_any_account(struct arena *arena, const UsageRow *row, struct words accounts)
{
    struct words own = text_split(arena, row->accounts, ",");
    bool found = !accounts.count;
    for (size_t i = 0; i < own.count; i++)
        found |= filter_allows(accounts, own.items[i]);
    return found;
}

static int in_order(const void *left, const void *right)
{
    const struct usage_sum *a = left, *b = right;
    int order = strcmp(a->period, b->period);
    return order ? order : strcmp(a->accounts, b->accounts);
}

static void add_amount(struct usage_amount *sum, struct usage_amount more)
{
    sum->node_seconds += more.node_seconds;
    sum->cost += more.cost;
}

struct usage_sums usage_add_up(struct arena *arena, const Reply *reply, enum usage_period by,
                               struct words accounts, struct words partitions)
{
    struct usage_sums rows = {0};
    PB_EACH (UsageRow, row, reply, usage) {
        struct usage_sum sum = {period_of(arena, row->day, by), row->accounts};
        *(row->booked ? &sum.booked : &sum.used) =
            (struct usage_amount){row->node_seconds, row->cost};
        if (has_any_account(arena, row, accounts) && filter_allows(partitions, row->partition))
            ARENA_PUSH(arena, rows.items, rows.count, sum);
    }
    if (!rows.count)
        return rows;
    qsort(rows.items, rows.count, sizeof *rows.items, in_order);
    struct usage_sums sums = {rows.items, 1};
    for (size_t i = 1; i < rows.count; i++) {
        struct usage_sum *last = &sums.items[sums.count - 1];
        if (in_order(last, &rows.items[i]) != 0) {
            sums.items[sums.count++] = rows.items[i];
            continue;
        }
        add_amount(&last->used, rows.items[i].used);
        add_amount(&last->booked, rows.items[i].booked);
    }
    return sums;
}

static double hours_of(struct usage_amount amount)
{
    return (double)amount.node_seconds / HOUR;
}

static double cost_of(struct usage_amount amount)
{
    return (double)amount.cost / MONEY_UNIT;
}

json_object *render_usage(struct arena *arena, struct usage_sums sums)
{
    json_object *json = json_object_new_array();
    for (size_t i = 0; i < sums.count; i++) {
        const struct usage_sum *sum = &sums.items[i];
        json_object *item = json_add_object(json);
        json_put_text(item, "period", sum->period);
        json_put_text(item, "account", sum->accounts[0] ? sum->accounts : NULL);
        json_put_decimal(arena, item, "node_hours", hours_of(sum->used));
        json_put_decimal(arena, item, "cost", cost_of(sum->used));
        json_put_decimal(arena, item, "booked_node_hours", hours_of(sum->booked));
        json_put_decimal(arena, item, "booked_cost", cost_of(sum->booked));
    }
    return json;
}

/* Quoted, and with an apostrophe before what a spreadsheet would take for a formula. */
static char *csv_text(struct arena *arena, const char *text)
{
    return arena_printf(arena, "\"%s%s\"", text[0] && strchr("=+-@ ", text[0]) ? "'" : "",
                        text_replace(arena, text_escape(arena, text, ""), "\"", "\"\""));
}

char *render_usage_csv(struct arena *arena, struct usage_sums sums)
{
    struct text text = {.arena = arena};
    text_add(&text, "period,account,node_hours,cost,booked_node_hours,booked_cost\r\n");
    for (size_t i = 0; i < sums.count; i++) {
        const struct usage_sum *sum = &sums.items[i];
        text_addf(&text, "%s,%s,%.4f,%.4f,%.4f,%.4f\r\n", sum->period,
                  csv_text(arena, sum->accounts), hours_of(sum->used), cost_of(sum->used),
                  hours_of(sum->booked), cost_of(sum->booked));
    }
    return text_string(&text);
}

bool usage_parse_period(const char *text, enum usage_period *period, struct error *error)
{
    static const char *const names[] = {[USAGE_BY_DAY] = "day",
                                        [USAGE_BY_MONTH] = "month",
                                        [USAGE_BY_YEAR] = "year",
                                        [USAGE_IN_TOTAL] = "total"};
    for (*period = USAGE_BY_DAY; *period <= USAGE_IN_TOTAL; ++*period)
        if (text_equal(text, names[*period]))
            return true;
    return error_set(error, "write day, month, year or total");
}

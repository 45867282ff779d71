#include "view/usage.h"

#include <stdlib.h>
#include <time.h>

#include "base/invariant.h"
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
    return by >= USAGE_IN_TOTAL ? "total"
                                : arena_strndup(arena, moment_iso(arena, day), date_lengths[by]);
}

static bool has_any_account(struct arena *arena, const char *list, struct words accounts)
{
    struct words own = text_split(arena, list, ",");
    bool found = !accounts.count;
    for (size_t i = 0; i < own.count; i++)
        found |= filter_allows(accounts, own.items[i]);
    return found;
}

/* Rows that compare equal are added up. */
static int in_order(const void *left, const void *right, void *grouping)
{
    const struct usage_sum *a = left, *b = right;
    enum usage_period by = *(enum usage_period *)grouping;
    if (by == USAGE_BY_RESERVATION && (a->id[0] || b->id[0]))
        return strverscmp(a->id, b->id);
    if (by == USAGE_BY_USER)
        return strcmp(a->user, b->user);
    int order = strcmp(a->period, b->period);
    return order ? order : strcmp(a->accounts, b->accounts);
}

static void add_amount(struct usage_amount *sum, struct usage_amount more)
{
    sum->node_seconds += more.node_seconds;
    sum->cost += more.cost;
}

static void add_license(struct arena *arena, struct usage_sum *sum, struct license_use more)
{
    size_t at = 0;
    while (at < sum->license_count && !text_equal(sum->licenses[at].name, more.name))
        at++;
    if (at == sum->license_count)
        ARENA_PUSH(arena, sum->licenses, sum->license_count,
                   ((struct license_use){more.name, 0, 0}));
    sum->licenses[at].reserved_seconds += more.reserved_seconds;
    sum->licenses[at].booked_seconds += more.booked_seconds;
}

static struct usage_sum sum_of(struct arena *arena, const UsageRow *row, enum usage_period by)
{
    struct usage_sum sum = {period_of(arena, row->day, by),
                            by == USAGE_BY_USER ? "" : row->accounts, row->id, row->name,
                            by == USAGE_BY_USER ? row->user : row->creator};
    *(row->booked ? &sum.booked : &sum.reserved) =
        (struct usage_amount){row->node_seconds, row->cost};
    sum.lead_node_seconds = row->lead_node_seconds;
    sum.used_node_seconds = row->used_node_seconds;
    sum.has_polls =
        row->polled_node_seconds || (!row->used_node_seconds && row->source == USAGE_SOURCE__POLLS);
    sum.has_accounting = row->used_node_seconds ? row->used_node_seconds > row->polled_node_seconds
                                                : row->source == USAGE_SOURCE__ACCOUNTING;
    sum.lacks_use = !row->source && !row->booked;
    /* A reservation is shown with its own accounts, and not with those of its jobs. */
    bool is_own = row->node_seconds || row->license_seconds;
    sum.labelled_on = is_own ? row->day : 0;
    if (by == USAGE_BY_RESERVATION && !is_own && row->id[0])
        sum.accounts = "";
    if (row->license[0])
        add_license(arena, &sum,
                    (struct license_use){row->license, row->booked ? 0 : row->license_seconds,
                                         row->booked ? row->license_seconds : 0});
    return sum;
}

static void add_sum(struct arena *arena, struct usage_sum *sum, const struct usage_sum *more)
{
    for (size_t i = 0; i < more->license_count; i++)
        add_license(arena, sum, more->licenses[i]);
    add_amount(&sum->reserved, more->reserved);
    add_amount(&sum->booked, more->booked);
    sum->lead_node_seconds += more->lead_node_seconds;
    /* Where some use is known, its sources are named, and not those that have found none. */
    if (!sum->used_node_seconds && more->used_node_seconds)
        sum->has_polls = sum->has_accounting = false;
    if (!sum->used_node_seconds || more->used_node_seconds) {
        sum->has_polls |= more->has_polls;
        sum->has_accounting |= more->has_accounting;
    }
    sum->used_node_seconds += more->used_node_seconds;
    sum->lacks_use |= more->lacks_use;
    if (more->labelled_on + !!more->booked.node_seconds <= sum->labelled_on)
        return;
    sum->labelled_on = more->labelled_on + !!more->booked.node_seconds;
    sum->accounts = more->accounts;
    sum->name = more->name;
    sum->user = more->user;
}

static bool is_in_doubt(const UsageRow *row, const Reply *troubles)
{
    PB_EACH (UsageRow, trouble, troubles, usage)
        if (!row->booked && row->day >= trouble->day &&
            text_equal(row->partition, trouble->partition))
            return true;
    return false;
}

static void merge_equal(struct arena *arena, struct usage_sums *sums)
{
    if (!sums->count)
        return;
    qsort_r(sums->items, sums->count, sizeof *sums->items, in_order, &sums->by);
    size_t last = 0;
    for (size_t i = 1; i < sums->count; i++) {
        if (in_order(&sums->items[last], &sums->items[i], &sums->by) == 0)
            add_sum(arena, &sums->items[last], &sums->items[i]);
        else
            sums->items[++last] = sums->items[i];
    }
    sums->count = last + 1;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The reservations that have a row of those accounts, sorted. Their rows of other accounts count
 * too. */
static struct words ids_with_accounts(struct arena *arena, const Reply *reply,
                                      struct words accounts)
{
    struct words ids = {ARENA_ARRAY(arena, char *, reply->n_usage + 1), 0};
    PB_EACH (UsageRow, row, reply, usage)
        if (row->id[0] && has_any_account(arena, row->accounts, accounts))
            ids.items[ids.count++] = row->id;
    qsort(ids.items, ids.count, sizeof *ids.items, by_text);
    return ids;
}

struct usage_sums usage_add_up(struct arena *arena, const Reply *reply, enum usage_period by,
                               struct words accounts, struct words partitions)
{
    struct usage_sums sums = {.by = by};
    Reply *troubles = PB_NEW(arena, reply);
    struct words ids = ids_with_accounts(arena, reply, accounts);
    PB_EACH (UsageRow, row, reply, usage) {
        if (!row->trouble[0] || !filter_allows(partitions, row->partition))
            continue;
        PB_ADD(arena, troubles, usage, row);
        words_add(arena, &sums.troubles,
                  arena_printf(arena, "%s: %s; its use from %s on may be incomplete",
                               row->partition, row->trouble,
                               period_of(arena, row->day, USAGE_BY_DAY)));
    }
    PB_EACH (UsageRow, row, reply, usage) {
        bool is_chosen = has_any_account(arena, row->accounts, accounts) ||
                         bsearch(&row->id, ids.items, ids.count, sizeof *ids.items, by_text);
        if (row->trouble[0] || !is_chosen || !filter_allows(partitions, row->partition))
            continue;
        struct usage_sum sum = sum_of(arena, row, by);
        sum.lacks_use |= is_in_doubt(row, troubles);
        ARENA_PUSH(arena, sums.items, sums.count, sum);
    }
    merge_equal(arena, &sums);
    return sums;
}

bool usage_is_known(const struct usage_sum *sum)
{
    return sum->used_node_seconds || (!sum->lacks_use && (sum->has_polls || sum->has_accounting));
}

const char *usage_source_of(const struct usage_sum *sum)
{
    if (!usage_is_known(sum))
        return NULL;
    return !sum->has_polls ? "accounting" : sum->has_accounting ? "mixed" : "polls";
}

static double hours_of(uint64_t node_seconds)
{
    return (double)node_seconds / HOUR;
}

static double cost_of(struct usage_amount amount)
{
    return (double)amount.cost / MONEY_UNIT;
}

static const char *or_null(const char *text)
{
    return text[0] ? text : NULL;
}

static void put_use(struct arena *arena, json_object *item, const struct usage_sum *sum)
{
    json_put_decimal(arena, item, "lead_node_hours", hours_of(sum->lead_node_seconds));
    if (usage_is_known(sum))
        json_put_decimal(arena, item, "used_node_hours", hours_of(sum->used_node_seconds));
    else
        json_put(item, "used_node_hours", NULL);
    json_put_text(item, "used_source", usage_source_of(sum));
    json_put_flag(item, "used_complete", usage_is_known(sum) && !sum->lacks_use);
}

char *usage_license_hours(struct arena *arena, const struct usage_sum *sum, bool is_booked)
{
    struct words items = {0};
    for (size_t i = 0; i < sum->license_count; i++) {
        const struct license_use *use = &sum->licenses[i];
        uint64_t seconds = is_booked ? use->booked_seconds : use->reserved_seconds;
        if (seconds)
            words_add(arena, &items, arena_printf(arena, "%s:%.2f", use->name, hours_of(seconds)));
    }
    words_sort(&items);
    return text_join(arena, items.items, items.count, ",");
}

static void put_licenses(struct arena *arena, json_object *item, const struct usage_sum *sum)
{
    if (!sum->license_count)
        return;
    json_object *reserved = json_put_object(item, "license_hours"),
                *booked = json_put_object(item, "booked_license_hours");
    for (const struct license_use *use = sum->licenses; use < sum->licenses + sum->license_count;
         use++) {
        json_put_decimal(arena, reserved, use->name, hours_of(use->reserved_seconds));
        json_put_decimal(arena, booked, use->name, hours_of(use->booked_seconds));
    }
}

json_object *render_usage(struct arena *arena, struct usage_sums sums)
{
    json_object *json = json_object_new_array();
    for (size_t i = 0; i < sums.count; i++) {
        const struct usage_sum *sum = &sums.items[i];
        json_object *item = json_add_object(json);
        json_put_text(item, "period", sum->period);
        if (sums.by == USAGE_BY_RESERVATION) {
            json_put_text(item, "id", or_null(sum->id));
            json_put_text(item, "name", or_null(sum->name));
        }
        if (sums.by >= USAGE_BY_USER)
            json_put_text(item, "user", or_null(sum->user));
        json_put_text(item, "account", or_null(sum->accounts));
        json_put_decimal(arena, item, "node_hours", hours_of(sum->reserved.node_seconds));
        json_put_decimal(arena, item, "cost", cost_of(sum->reserved));
        json_put_decimal(arena, item, "booked_node_hours", hours_of(sum->booked.node_seconds));
        json_put_decimal(arena, item, "booked_cost", cost_of(sum->booked));
        put_use(arena, item, sum);
        put_licenses(arena, item, sum);
    }
    return json;
}

/* Quoted, and with an apostrophe before what a spreadsheet would take for a formula. */
static char *csv_text(struct arena *arena, const char *text)
{
    return arena_printf(arena, "\"%s%s\"", text[0] && strchr("=+-@ ", text[0]) ? "'" : "",
                        text_replace(arena, text_escape(arena, text, ""), "\"", "\"\""));
}

static void add_csv_row(struct text *text, const struct usage_sum *sum, enum usage_period by,
                        bool has_licenses)
{
    struct arena *arena = text->arena;
    bool is_known = usage_is_known(sum);
    text_addf(text, "%s,%s,%.4f,%.4f,%.4f,%.4f,%.4f,", sum->period, csv_text(arena, sum->accounts),
              hours_of(sum->reserved.node_seconds), cost_of(sum->reserved),
              hours_of(sum->booked.node_seconds), cost_of(sum->booked),
              hours_of(sum->lead_node_seconds));
    if (is_known)
        text_addf(text, "%.4f", hours_of(sum->used_node_seconds));
    text_addf(text, ",%s,%s", text_or_empty(usage_source_of(sum)),
              is_known && !sum->lacks_use ? "true" : "false");
    if (by >= USAGE_BY_USER)
        text_addf(text, ",%s", csv_text(arena, sum->user));
    if (by == USAGE_BY_RESERVATION)
        text_addf(text, ",%s,%s", csv_text(arena, sum->id), csv_text(arena, sum->name));
    if (has_licenses)
        text_addf(text, ",%s,%s", csv_text(arena, usage_license_hours(arena, sum, false)),
                  csv_text(arena, usage_license_hours(arena, sum, true)));
    text_add(text, "\r\n");
}

char *render_usage_csv(struct arena *arena, struct usage_sums sums)
{
    struct text text = {.arena = arena};
    bool has_licenses = false;
    for (size_t i = 0; i < sums.count; i++)
        has_licenses |= sums.items[i].license_count > 0;
    text_addf(&text,
              "period,account,node_hours,cost,booked_node_hours,booked_cost,lead_node_hours,"
              "used_node_hours,used_source,used_complete%s%s%s\r\n",
              sums.by >= USAGE_BY_USER ? ",user" : "",
              sums.by == USAGE_BY_RESERVATION ? ",id,name" : "",
              has_licenses ? ",license_hours,booked_license_hours" : "");
    for (size_t i = 0; i < sums.count; i++)
        add_csv_row(&text, &sums.items[i], sums.by, has_licenses);
    return text_string(&text);
}

bool usage_parse_period(const char *text, enum usage_period *by, struct error *error)
{
    static const struct {
        const char *word;
        enum usage_period by;
    } groupings[] = {{"day", USAGE_BY_DAY},
                     {"month", USAGE_BY_MONTH},
                     {"year", USAGE_BY_YEAR},
                     {"total", USAGE_IN_TOTAL},
                     {"account", USAGE_IN_TOTAL},
                     {"user", USAGE_BY_USER},
                     {"reservation", USAGE_BY_RESERVATION}};
    for (size_t i = 0; i < COUNT_OF(groupings); i++) {
        *by = groupings[i].by;
        if (text_equal(text, groupings[i].word))
            return true;
    }
    return error_set(error, "write reservation, user, account, day, month, year or total");
}

UsageQuery__Detail usage_detail_for(enum usage_period by)
{
    return by == USAGE_BY_RESERVATION ? USAGE_QUERY__DETAIL__RESERVATIONS
           : by == USAGE_BY_USER      ? USAGE_QUERY__DETAIL__USERS
                                      : USAGE_QUERY__DETAIL__ACCOUNTS;
}

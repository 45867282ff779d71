#include "series/series.h"

#include <libical/ical.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "base/text.h"
#include "series/rule_times.h"

#define RULE_FORMS \
    "write daily, weekdays, weekly, or an RFC 5545 rule such as FREQ=WEEKLY;BYDAY=MO;COUNT=10"

static struct icaltimetype floating(int64_t shown)
{
    return icaltime_from_timet_with_zone(shown, 0, NULL);
}

static int64_t shown_of(struct icaltimetype time)
{
    struct tm fields = {time.second,    time.minute,      time.hour,    time.day,
                        time.month - 1, time.year - 1900, .tm_isdst = 0};
    return timegm(&fields);
}

static int64_t named_offset(const void *zone, int64_t moment)
{
    struct icaltimetype utc = floating(moment);
    return icaltimezone_get_utc_offset_of_utc_time((icaltimezone *)zone, &utc, NULL);
}

bool series_find_zone(const char *name, struct zone *zone, struct error *error)
{
    bool plausible = name[0] && name[0] != '/' && strlen(name) < NAME_LENGTH_MAX;
    for (const char *at = name; *at; at++)
        plausible &= text_is_word_character(*at, "/_+-");
    bool utc = text_equal(name, "UTC") || text_equal(name, "Etc/UTC") || text_equal(name, "Z");
    /* The HTTP server's threads come here too, and libical may add to its list of zones. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    icaltimezone *found = utc         ? icaltimezone_get_utc_timezone()
                          : plausible ? icaltimezone_get_builtin_timezone(name)
                                      : NULL;
    pthread_mutex_unlock(&mutex);
    *zone = (struct zone){named_offset, found};
    return found ||
           error_set(error, "unknown time zone '%.80s'; write a name such as Europe/Berlin, or UTC",
                     name);
}

char *series_local_zone(struct arena *arena)
{
    char link[512] = "";
    const char *name = getenv("TZ");
    if (!name && readlink("/etc/localtime", link, sizeof link - 1) > 0)
        name = link;
    if (name && strstr(name, "zoneinfo/"))
        name = strstr(name, "zoneinfo/") + strlen("zoneinfo/");
    return arena_strdup(arena, name && name[0] ? name + (name[0] == ':') : "UTC");
}

/* libical skips what it cannot read in a list, so each part is checked against the RFC's grammar.
 */
static bool check_part(struct arena *arena, char *part, struct error *error)
{
    static const struct {
        const char *name;
        int64_t least, most;
    } numeric[] = {{"COUNT", 1, 1000000},  {"INTERVAL", 1, 10000},  {"BYSECOND", 0, 59},
                   {"BYMINUTE", 0, 59},    {"BYHOUR", 0, 23},       {"BYMONTH", 1, 12},
                   {"BYWEEKNO", -53, 53},  {"BYMONTHDAY", -31, 31}, {"BYYEARDAY", -366, 366},
                   {"BYSETPOS", -366, 366}};
    static char *const days[] = {"MO", "TU", "WE", "TH", "FR", "SA", "SU"};
    const char *name = strsep(&part, "=");
    struct words values = text_split(arena, part ? part : "", ",");
    bool known = text_equal(name, "FREQ") || text_equal(name, "UNTIL"),
         is_day = text_equal(name, "BYDAY") || text_equal(name, "WKST");
    bool good =
        values.count == 1 || (values.count && values.count <= 31 && text_starts(name, "BY"));
    for (size_t k = 0; k < values.count; k++) {
        char *rest;
        int64_t number = strtoll(values.items[k], &rest, 10);
        if (is_day)
            good &= words_have(days, COUNT_OF(days), rest) && number >= -53 && number <= 53 &&
                    (number || rest == values.items[k]);
        for (size_t i = 0; i < COUNT_OF(numeric); i++) {
            if (!text_equal(name, numeric[i].name))
                continue;
            known = true;
            good &= !*rest && number >= numeric[i].least && number <= numeric[i].most &&
                    (number || !numeric[i].least);
        }
    }
    return ((known || is_day) && good) ||
           error_set(error, "'%.40s' is an unknown part, or has a bad value; " RULE_FORMS, name);
}

static bool parse_rule(struct arena *arena, const char *text, struct icalrecurrencetype *rule,
                       struct error *error)
{
    struct words parts = text_split(arena, text, ";"), names = {0};
    for (size_t i = 0; i < parts.count; i++) {
        if (!check_part(arena, parts.items[i], error))
            return false;
        if (words_have(names.items, names.count, parts.items[i]))
            return error_set(error, "%s is given twice", parts.items[i]);
        words_add(arena, &names, parts.items[i]);
    }
    bool has_until = words_have(names.items, names.count, "UNTIL");
    if (has_until && words_have(names.items, names.count, "COUNT"))
        return error_set(error, "give COUNT or UNTIL, not both");
    *rule = icalrecurrencetype_from_string(text);
    if (rule->freq == ICAL_NO_RECURRENCE)
        return error_set(error, RULE_FORMS);
    if (has_until &&
        (icaltime_is_null_time(rule->until) ||
         icaltime_compare(rule->until, icaltime_normalize(rule->until)) != 0 ||
         rule->until.month < 1 || rule->until.month > 12 || rule->until.day < 1 ||
         rule->until.day > icaltime_days_in_month(rule->until.month, rule->until.year)))
        return error_set(error, "write UNTIL as 20270301 or 20270301T080000Z");
    if (rule->freq == ICAL_SECONDLY_RECURRENCE || rule->freq == ICAL_MINUTELY_RECURRENCE)
        return error_set(error, "a series repeats at most hourly");

    if (words_have(names.items, names.count, "BYSETPOS") && rule->freq != ICAL_MONTHLY_RECURRENCE &&
        rule->freq != ICAL_YEARLY_RECURRENCE)
        return error_set(error, "BYSETPOS works only with FREQ=MONTHLY or YEARLY");
    return true;
}

/* RFC 5545 gives these no meaning, so they are refused in new rules. */
static bool check_combination(const struct icalrecurrencetype *rule, struct error *error)
{
    bool has_weeks = rule->by_week_no[0] != ICAL_RECURRENCE_ARRAY_MAX;
    for (size_t i = 0; i < COUNT_OF(rule->by_day) && rule->by_day[i] != ICAL_RECURRENCE_ARRAY_MAX;
         i++)
        if (icalrecurrencetype_day_position(rule->by_day[i]) &&
            (rule->freq < ICAL_MONTHLY_RECURRENCE || has_weeks))
            return error_set(error, "a numbered day such as 2TU needs FREQ=MONTHLY, or YEARLY "
                                    "without BYWEEKNO; for every second week, write INTERVAL=2");
    if (has_weeks && rule->freq != ICAL_YEARLY_RECURRENCE)
        return error_set(error, "BYWEEKNO works only with FREQ=YEARLY");
    if (rule->by_month_day[0] != ICAL_RECURRENCE_ARRAY_MAX && rule->freq == ICAL_WEEKLY_RECURRENCE)
        return error_set(error, "BYMONTHDAY does not work with FREQ=WEEKLY; use FREQ=MONTHLY");
    return rule->by_year_day[0] == ICAL_RECURRENCE_ARRAY_MAX ||
           rule->freq == ICAL_YEARLY_RECURRENCE || rule->freq == ICAL_HOURLY_RECURRENCE ||
           error_set(error, "BYYEARDAY works only with FREQ=YEARLY or HOURLY");
}

/* libical reads the nothing beside a stray comma as 0, which in BYHOUR is midnight. */
static char *without_stray_commas(struct arena *arena, char *part)
{
    const char *equals = strchr(part, '=');
    if (!equals)
        return part;
    struct words values = text_split(arena, equals + 1, ",");
    return arena_printf(arena, "%.*s=%s", (int)(equals - part), part,
                        text_join(arena, values.items, values.count, ","));
}

bool series_set_rule(struct arena *arena, Series *series, const char *text, struct error *error)
{
    static const char *const words[][2] = {{"DAILY", "FREQ=DAILY"},
                                           {"WEEKDAYS", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"},
                                           {"WEEKLY", "FREQ=WEEKLY"}};
    struct words pieces = text_split(arena, text, " \t\r\n");
    char *rule = text_join(arena, pieces.items, pieces.count, "");
    for (char *at = rule; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    pieces = text_split(arena, rule + (text_starts(rule, "RRULE:") ? strlen("RRULE:") : 0), ";");
    for (size_t i = 0; i < pieces.count; i++)
        pieces.items[i] = without_stray_commas(arena, pieces.items[i]);
    for (size_t i = 0; pieces.count && i < COUNT_OF(words); i++)
        if (text_equal(pieces.items[0], words[i][0]))
            pieces.items[0] = pb_text(words[i][1]);

    series->rule = text_join(arena, pieces.items, pieces.count, ";");
    struct icalrecurrencetype parsed = {0};
    if (!parse_rule(arena, series->rule, &parsed, error) || !check_combination(&parsed, error))
        return error_prefix(error, "bad rule '%s': ", text_shorten(arena, text, 100));
    series->endless = !parsed.count && icaltime_is_null_time(parsed.until);
    return true;
}

static int64_t moment_of(struct zone zone, int64_t shown)
{
    int64_t moments[2];
    moment_resolve(zone, shown, moments);
    return moments[0];
}

/* The last moment at which an occurrence may start. */
static int64_t last_start(struct icaltimetype until, struct zone zone)
{
    if (icaltime_is_null_time(until))
        return TIME_MAX;
    int64_t shown = shown_of(until) + (until.is_date ? DAY - 1 : 0);
    return icaltime_is_utc(until) && !until.is_date ? shown : moment_of(zone, shown);
}

struct collector {
    struct arena *arena;
    Expansion *expansion;
    struct zone zone;
    int64_t first_shown, last, previous;
};

static bool collect_start(void *context, int64_t shown)
{
    struct collector *collector = context;
    Expansion *expansion = collector->expansion;
    /* The user may have chosen the second of two equal local times as the first start. */
    int64_t start = shown == collector->first_shown ? expansion->series->first_start
                                                    : moment_of(collector->zone, shown);
    if (start > collector->last || start >= expansion->until)
        return false;
    if (start < expansion->series->booked_until || start <= collector->previous)
        return true;
    if (expansion->n_starts == expansion->limit) {
        expansion->until = start;
        return false;
    }
    PB_ADD(collector->arena, expansion, starts, collector->previous = start);
    return true;
}

bool series_expand(struct arena *arena, Expansion *expansion, struct error *error)
{
    const Series *series = expansion->series;
    struct icalrecurrencetype rule = {0};
    struct zone zone;
    if (!series_find_zone(series->zone, &zone, error) ||
        !parse_rule(arena, series->rule, &rule, error))
        return false;
    struct collector collector = {arena,
                                  expansion,
                                  zone,
                                  moment_shown(zone, series->first_start),
                                  last_start(rule.until, zone),
                                  -1};
    /* No zone's clocks are a day away from UTC. */
    rule_times_visit(
        arena, &rule,
        (struct rule_search){.first = collector.first_shown,
                             .from = series->booked_until - DAY,
                             .to = MIN(MIN(collector.last, expansion->until), TIME_MAX) + DAY,
                             .visit = collect_start,
                             .context = &collector});
    return true;
}

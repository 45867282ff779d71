#include "series/rule_times.h"

#include <time.h>

#include "base/invariant.h"
#include "base/quantity.h"

#define IS_GIVEN(part) ((part)[0] != ICAL_RECURRENCE_ARRAY_MAX)
#define EACH_VALUE(value, part) \
    for (const short *value = (part); value < (part) + COUNT_OF(part) && IS_GIVEN(value); value++)
#define LISTS(part, value) lists(part, COUNT_OF(part), value)

struct numbers {
    int64_t *items;
    size_t count;
};

struct walk {
    const struct icalrecurrencetype *rule;
    struct rule_search search;
    struct tm first;
    struct numbers hours, within_hour; /* in seconds, and in order */
    int found;
};

/* The days, counted from 1970, of one step of the rule's frequency. */
struct period {
    int64_t first, end;
};

static int64_t floor_divide(int64_t value, int64_t unit)
{
    return value / unit - (value % unit < 0);
}

static struct tm date_of(int64_t shown)
{
    struct tm date;
    gmtime_r(&(time_t){shown}, &date);
    return date;
}

static bool lists(const short *part, size_t room, int value)
{
    for (size_t i = 0; i < room && IS_GIVEN(part + i); i++)
        if (part[i] == value)
            return true;
    return false;
}

static int days_since_week_start(const struct walk *walk, struct tm date)
{
    return (date.tm_wday + 8 - (int)walk->rule->week_start) % 7;
}

/* A week belongs to the year of its fourth day. */
static bool is_in_weeks(const struct walk *walk, int64_t day, struct tm date)
{
    struct tm middle = date_of((day - days_since_week_start(walk, date) + 3) * DAY);
    int days_after = icaltime_days_in_year(middle.tm_year + 1900) - 1 - middle.tm_yday;
    return LISTS(walk->rule->by_week_no, middle.tm_yday / 7 + 1) ||
           LISTS(walk->rule->by_week_no, -(days_after / 7) - 1);
}

/* In 2TU, the number counts within the month, unless the rule is about whole years. */
static bool is_on_weekdays(const struct icalrecurrencetype *rule, struct tm date)
{
    bool in_year = rule->freq == ICAL_YEARLY_RECURRENCE && !IS_GIVEN(rule->by_month);
    int before = in_year ? date.tm_yday : date.tm_mday - 1;
    int length = in_year ? icaltime_days_in_year(date.tm_year + 1900)
                         : icaltime_days_in_month(date.tm_mon + 1, date.tm_year + 1900);
    EACH_VALUE (value, rule->by_day) {
        /* An earlier release stored weekly rules with numbered days. */
        int position =
            rule->freq < ICAL_MONTHLY_RECURRENCE ? 0 : icalrecurrencetype_day_position(*value);
        if ((int)icalrecurrencetype_day_day_of_week(*value) == date.tm_wday + 1 &&
            (!position || position == before / 7 + 1 ||
             position == -((length - 1 - before) / 7) - 1))
            return true;
    }
    return false;
}

/* A rule that names no days takes them from the start. */
static bool is_like_first(const struct walk *walk, struct tm date)
{
    const struct icalrecurrencetype *rule = walk->rule;
    if (rule->freq == ICAL_WEEKLY_RECURRENCE || IS_GIVEN(rule->by_week_no))
        return date.tm_wday == walk->first.tm_wday;
    if (rule->freq == ICAL_YEARLY_RECURRENCE && !IS_GIVEN(rule->by_month) &&
        date.tm_mon != walk->first.tm_mon)
        return false;
    return rule->freq < ICAL_WEEKLY_RECURRENCE || date.tm_mday == walk->first.tm_mday;
}

static bool has_day(const struct walk *walk, int64_t day)
{
    const struct icalrecurrencetype *rule = walk->rule;
    struct tm date = date_of(day * DAY);
    int year = date.tm_year + 1900;
    if ((IS_GIVEN(rule->by_month) && !LISTS(rule->by_month, date.tm_mon + 1)) ||
        (IS_GIVEN(rule->by_week_no) && !is_in_weeks(walk, day, date)))
        return false;
    if (!IS_GIVEN(rule->by_day) && !IS_GIVEN(rule->by_month_day) && !IS_GIVEN(rule->by_year_day))
        return is_like_first(walk, date);
    return (!IS_GIVEN(rule->by_day) || is_on_weekdays(rule, date)) &&
           (!IS_GIVEN(rule->by_month_day) || LISTS(rule->by_month_day, date.tm_mday) ||
            LISTS(rule->by_month_day,
                  date.tm_mday - 1 - icaltime_days_in_month(date.tm_mon + 1, year))) &&
           (!IS_GIVEN(rule->by_year_day) || LISTS(rule->by_year_day, date.tm_yday + 1) ||
            LISTS(rule->by_year_day, date.tm_yday - icaltime_days_in_year(year)));
}

static int64_t first_day_of_month(int year, int64_t month)
{
    return timegm(&(struct tm){.tm_year = year, .tm_mon = (int)month, .tm_mday = 1}) / DAY;
}

/* An hourly rule is stepped by the day, and its INTERVAL is applied to the hours. */
static struct period period_of(const struct walk *walk, int64_t index)
{
    const struct icalrecurrencetype *rule = walk->rule;
    int64_t steps = rule->freq == ICAL_HOURLY_RECURRENCE ? index : index * rule->interval;
    int64_t day = floor_divide(walk->search.first, DAY);
    if (rule->freq < ICAL_WEEKLY_RECURRENCE)
        return (struct period){day + steps, day + steps + 1};
    if (rule->freq == ICAL_WEEKLY_RECURRENCE) {
        day += 7 * steps - days_since_week_start(walk, walk->first);
        return (struct period){day, day + 7};
    }
    bool is_yearly = rule->freq == ICAL_YEARLY_RECURRENCE;
    int64_t month = is_yearly ? 12 * steps : walk->first.tm_mon + steps;
    return (struct period){first_day_of_month(walk->first.tm_year, month),
                           first_day_of_month(walk->first.tm_year, month + (is_yearly ? 12 : 1))};
}

static void list_times_of_day(struct arena *arena, struct walk *walk)
{
    const struct icalrecurrencetype *rule = walk->rule;
    for (int hour = 0; hour < 24; hour++)
        if (IS_GIVEN(rule->by_hour)
                ? LISTS(rule->by_hour, hour)
                : rule->freq == ICAL_HOURLY_RECURRENCE || hour == walk->first.tm_hour)
            ARENA_PUSH(arena, walk->hours.items, walk->hours.count, hour * HOUR);
    for (int at = 0; at < HOUR; at++)
        if ((IS_GIVEN(rule->by_minute) ? LISTS(rule->by_minute, at / 60)
                                       : at / 60 == walk->first.tm_min) &&
            (IS_GIVEN(rule->by_second) ? LISTS(rule->by_second, at % 60)
                                       : at % 60 == walk->first.tm_sec))
            ARENA_PUSH(arena, walk->within_hour.items, walk->within_hour.count, at);
}

/* These three return false once the search is over. */

static bool visit_time(struct walk *walk, int64_t shown)
{
    if (shown < walk->search.first)
        return true;
    if (walk->rule->count && ++walk->found > walk->rule->count)
        return false;
    return shown < walk->search.from || walk->search.visit(walk->search.context, shown);
}

static bool visit_days(struct walk *walk, struct numbers days)
{
    int64_t first_hour = floor_divide(walk->search.first, HOUR);
    for (size_t i = 0; i < days.count * walk->hours.count; i++) {
        int64_t hour =
            days.items[i / walk->hours.count] * DAY + walk->hours.items[i % walk->hours.count];
        if (hour + HOUR <= (walk->rule->count ? walk->search.first : walk->search.from) ||
            (walk->rule->freq == ICAL_HOURLY_RECURRENCE &&
             (hour / HOUR - first_hour) % walk->rule->interval))
            continue;
        for (size_t k = 0; k < walk->within_hour.count; k++)
            if (!visit_time(walk, hour + walk->within_hour.items[k]))
                return false;
    }
    return true;
}

/* BYSETPOS picks among all the times of the period, not among its days. */
static bool visit_positions(struct walk *walk, struct numbers days)
{
    size_t in_hour = walk->within_hour.count, in_day = walk->hours.count * in_hour;
    int64_t total = (int64_t)(days.count * in_day);
    for (int64_t previous = -1;;) {
        int64_t next = total;
        EACH_VALUE (position, walk->rule->by_set_pos) {
            int64_t index = *position > 0 ? *position - 1 : total + *position;
            next = index > previous ? MIN(next, index) : next;
        }
        if (next == total)
            return true;
        size_t at = (size_t)(previous = next);
        if (!visit_time(walk, days.items[at / in_day] * DAY +
                                  walk->hours.items[at % in_day / in_hour] +
                                  walk->within_hour.items[at % in_hour]))
            return false;
    }
}

void rule_times_visit(struct arena *arena, const struct icalrecurrencetype *rule,
                      struct rule_search search)
{
    struct walk walk = {rule, search, date_of(search.first)};
    list_times_of_day(arena, &walk);
    INVARIANT(walk.hours.count && walk.within_hour.count);
    for (int64_t index = 0;; index++) {
        struct period period = period_of(&walk, index);
        if (period.first * DAY > search.to)
            return;
        int64_t room[366];
        struct numbers days = {room, 0};
        for (int64_t day = period.first; day < period.end; day++)
            if (has_day(&walk, day))
                room[days.count++] = day;
        if (!(IS_GIVEN(rule->by_set_pos) ? visit_positions : visit_days)(&walk, days))
            return;
    }
}

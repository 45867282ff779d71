#include "base/moment.h"

#include <strings.h>
#include <time.h>

#include "base/limits.h"
#include "base/quantity.h"
#include "base/text.h"

#define FORMS "write 2027-03-01T08:00, '2027-03-01 08:00Z', now, +2h or 'tomorrow 08:00'"

static struct tm fields_of(int64_t shown)
{
    struct tm fields = {0};
    time_t seconds = shown;
    gmtime_r(&seconds, &fields);
    return fields;
}

static int64_t local_offset(const void *unused, int64_t moment)
{
    (void)unused;
    struct tm fields = {0};
    time_t seconds = moment;
    localtime_r(&seconds, &fields);
    return fields.tm_gmtoff;
}

struct zone moment_local_zone(void)
{
    tzset();
    return (struct zone){.offset = local_offset};
}

int moment_resolve(struct zone zone, int64_t shown, int64_t moments[2])
{
    int64_t before = zone.offset(zone.context, shown - DAY);
    int64_t after = zone.offset(zone.context, shown + DAY);
    int count = 0;
    moments[0] = shown - before;
    if (zone.offset(zone.context, shown - before) == before)
        count++;
    if (after != before && zone.offset(zone.context, shown - after) == after)
        moments[count++] = shown - after;
    return count;
}

static bool skip(const char **at, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

static void skip_blanks(const char **at)
{
    *at += strspn(*at, " \t");
}

static bool read_digits(const char **at, int least, int most, int *value)
{
    int count = 0;
    for (*value = 0; count < most && text_is_digit((*at)[count]); count++)
        *value = *value * 10 + ((*at)[count] - '0');
    if (count >= least)
        *at += count;
    return count >= least;
}

static bool read_date(const char **at, int64_t *midnight, struct error *error)
{
    int year, month, day;
    size_t digits = strspn(*at, "0123456789");
    char separator = (*at)[digits];
    if (digits && digits <= 2 && separator && strchr("/.-", separator))
        return error_set(error, "the date could be day first or month first; write it as "
                                "YYYY-MM-DD");
    bool compact = digits == 8, separated = digits == 4 && (separator == '-' || separator == '/');
    const char mark[] = {compact ? '\0' : separator, '\0'};
    if (!(compact || separated) || !read_digits(at, 4, 4, &year) || !skip(at, mark) ||
        !read_digits(at, 1, 2, &month) || !skip(at, mark) || !read_digits(at, 1, 2, &day))
        return error_set(error, FORMS);
    struct tm fields = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *midnight = timegm(&fields);
    if (fields.tm_mon != month - 1 || fields.tm_mday != day)
        return error_set(error, "the calendar has no such day; dates are YYYY-MM-DD");
    return true;
}

static bool read_clock(const char **at, int64_t *seconds, struct error *error)
{
    int hour, minute = 0, second = 0;
    size_t digits = strspn(*at, "0123456789");
    bool compact = digits == 4 || digits == 6;
    if (!read_digits(at, 1, 2, &hour))
        return error_set(error, FORMS);
    bool has_minute = (compact || skip(at, ":")) && read_digits(at, 2, 2, &minute);
    if (has_minute && (digits == 6 || skip(at, ":"))) {
        if (!read_digits(at, 2, 2, &second))
            return error_set(error, FORMS);
        if (**at == '.' || **at == ',')
            *at += 1 + strspn(*at + 1, "0123456789");
    }
    skip_blanks(at);
    bool morning = skip(at, "am"), evening = !morning && skip(at, "pm");
    if (!has_minute && !morning && !evening)
        return error_set(error, "give hours and minutes, as in 08:00");
    bool end_of_day = hour == 24 && minute == 0 && second == 0;
    if ((hour > 23 && !end_of_day) || minute > 59 || second > 59 ||
        ((morning || evening) && (hour < 1 || hour > 12)))
        return error_set(error, "the clock has no such time");
    if (morning || evening)
        hour = hour % 12 + (evening ? 12 : 0);
    *seconds = hour * HOUR + minute * MINUTE + second;
    return true;
}

static bool read_offset(const char *at, int64_t *offset, struct error *error)
{
    int hours = 0, minutes = 0;
    if (!skip(&at, "Z") && !skip(&at, "UTC"))
        skip(&at, "GMT");
    bool ahead = skip(&at, "+"), good = true;
    if (ahead || skip(&at, "-")) {
        good = read_digits(&at, 1, 2, &hours) && hours <= 14;
        if (skip(&at, ":") || *at)
            good = good && read_digits(&at, 2, 2, &minutes) && minutes < 60;
    }
    if (!good || *at)
        return error_set(error, "write the zone as Z or an offset such as +01:00; "
                                "abbreviations are ambiguous");
    *offset = (ahead ? 1 : -1) * (hours * HOUR + minutes * MINUTE);
    return true;
}

static bool resolve_once(struct arena *arena, struct zone zone, int64_t shown, int64_t *moment,
                         struct error *error)
{
    int64_t moments[2];
    int count = moment_resolve(zone, shown, moments);
    if (count == 0)
        return error_set(error, "that local time does not exist, because the clocks skip it for "
                                "daylight saving; choose another, or add a zone such as Z");
    if (count == 2)
        return error_set(error,
                         "that local time is ambiguous: it exists twice, because the clocks go "
                         "back for daylight saving; write %s or %s",
                         moment_iso(arena, moments[0]), moment_iso(arena, moments[1]));
    *moment = moments[0];
    return true;
}

static bool parse_calendar(struct arena *arena, const char *at, int64_t now, struct zone zone,
                           int64_t *moment, struct error *error)
{
    int64_t shown = moment_shown(zone, now) / DAY * DAY, clock = 0, offset = 0;
    size_t digits = strspn(at, "0123456789");
    bool clock_only = digits && digits <= 2 && (!at[digits] || !strchr("/.-", at[digits]));
    if (skip(&at, "tomorrow"))
        shown += DAY;
    else if (skip(&at, "yesterday"))
        shown -= DAY;
    else if (!skip(&at, "today") && !clock_only && !read_date(&at, &shown, error))
        return false;
    skip_blanks(&at);
    if ((skip(&at, "T") || skip(&at, "at ") || text_is_digit(*at)) &&
        !read_clock(&at, &clock, error))
        return false;
    skip_blanks(&at);
    if (!*at)
        return resolve_once(arena, zone, shown + clock, moment, error);
    if (!read_offset(at, &offset, error))
        return false;
    *moment = shown + clock - offset;
    return true;
}

static bool parse(struct arena *arena, const char *at, int64_t now, struct zone zone,
                  int64_t *moment, struct error *error)
{
    uint64_t epoch;
    if (skip(&at, "@")) {
        if (!text_to_number(at, TIME_MAX, &epoch))
            return error_set(error, "after '@' come the seconds since 1970");
        *moment = (int64_t)epoch;
        return true;
    }
    bool from_now = skip(&at, "now");
    skip_blanks(&at);
    int64_t sign = skip(&at, "+") ? 1 : from_now && skip(&at, "-") ? -1 : 0, distance = 0;
    if (!from_now && !sign)
        return parse_calendar(arena, at, now, zone, moment, error);
    if (!sign && *at)
        return error_set(error, FORMS);
    if (sign && !duration_parse(at, &distance, error))
        return false;
    *moment = now + sign * distance;
    return true;
}

bool moment_parse(const char *text, int64_t now, struct zone zone, int64_t *moment,
                  struct error *error)
{
    struct arena *arena = arena_create();
    bool good = parse(arena, text_trim(arena, text), now, zone, moment, error);
    if (good && (*moment < 0 || *moment > TIME_MAX))
        good = error_set(error, "it is not between the years 1970 and 3000");
    if (!good)
        error_prefix(error, "bad time '%s': ", text_shorten(arena, text, 60));
    arena_destroy(arena);
    return good;
}

char *moment_iso(struct arena *arena, int64_t moment)
{
    struct tm at = fields_of(moment);
    return arena_printf(arena, "%04d-%02d-%02dT%02d:%02d:%02dZ", at.tm_year + 1900, at.tm_mon + 1,
                        at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec);
}

char *moment_short(struct arena *arena, int64_t shown)
{
    char *text = moment_iso(arena, shown);
    *strchr(text, 'T') = ' ';
    text[strlen(text) - (shown % MINUTE ? strlen("Z") : strlen(":00Z"))] = '\0';
    return text;
}

char *moment_window(struct arena *arena, int64_t start, int64_t end)
{
    char *until = moment_short(arena, end);
    return arena_printf(arena, "%s to %s UTC", moment_short(arena, start),
                        start / DAY == end / DAY ? strchr(until, ' ') + 1 : until);
}

static int64_t no_offset(const void *zone, int64_t moment)
{
    (void)zone;
    (void)moment;
    return 0;
}

struct zone moment_utc(void)
{
    return (struct zone){no_offset, NULL};
}

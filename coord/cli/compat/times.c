#include "cli/compat/times.h"

#include <stdlib.h>
#include <strings.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "base/text.h"

#define DIGITS "0123456789"

static bool is_valid(struct tm fields)
{
    struct tm normal = fields;
    timegm(&normal);
    return normal.tm_mday == fields.tm_mday && normal.tm_mon == fields.tm_mon &&
           normal.tm_hour == fields.tm_hour && normal.tm_min == fields.tm_min;
}

static int minute_of_day(struct tm fields)
{
    return fields.tm_hour * 60 + fields.tm_min;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + text[1] - '0';
}

/* These move *at past what they take, and leave it if they take nothing. */
static bool take_word(const char **at, const char *word)
{
    bool found = strncasecmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static bool take_digits(const char **at, size_t least, size_t most, int *number)
{
    size_t count = MIN(strspn(*at, DIGITS), most);
    if (count < least)
        return false;
    for (*number = 0; count--; ++*at)
        *number = *number * 10 + **at - '0';
    return true;
}

bool compat_pbs_time(const char *text, struct tm now, struct tm *fields)
{
    size_t length = strspn(text, DIGITS);
    const char *end = text + length;
    if (length < 4 || length > 12 || length % 2 ||
        (*end && (*end != '.' || strspn(end + 1, DIGITS) != 2 || end[3])))
        return false;
    *fields = now;
    fields->tm_sec = *end ? two_digits(end + 1) : 0;
    fields->tm_min = two_digits(end - 2);
    fields->tm_hour = two_digits(end - 4);
    fields->tm_mday = length >= 6 ? two_digits(end - 6) : now.tm_mday;
    fields->tm_mon = length >= 8 ? two_digits(end - 8) - 1 : now.tm_mon;
    if (length >= 10)
        fields->tm_year = two_digits(end - 10) + (length == 12 ? two_digits(text) * 100 - 1900
                                                  : two_digits(end - 10) > 68 ? 0
                                                                              : 100);
    fields->tm_year += length == 8 && fields->tm_mon < now.tm_mon;
    if (length == 6 && fields->tm_mday < now.tm_mday) {
        fields->tm_year += now.tm_mon == 11;
        fields->tm_mon = (now.tm_mon + 1) % 12;
    }
    bool good = is_valid(*fields);
    fields->tm_mday += length == 4 && minute_of_day(*fields) <= minute_of_day(now);
    return good;
}

bool compat_pbs_length(const char *text, int64_t *seconds)
{
    int part = 0, count = 0;
    *seconds = 0;
    do {
        if (++count > 3 || !take_digits(&text, 1, 9, &part))
            return false;
        *seconds = *seconds * 60 + part;
    } while (take_word(&text, ":"));
    if (take_word(&text, ".")) {
        *seconds += *text >= '5';
        text += strspn(text, DIGITS);
    }
    return !*text;
}

/* What may follow "now": nothing, or as in "+2hours". */
static bool take_offset(const char **at, int64_t *seconds)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {
        {"seconds", 1}, {"minutes", MINUTE}, {"hours", HOUR}, {"days", DAY}, {"weeks", 7 * DAY}};
    int count = 0;
    *seconds = 0;
    *at += strspn(*at, " ");
    int64_t sign = take_word(at, "+") ? 1 : take_word(at, "-") ? -1 : 0;
    if (!sign)
        return !**at;
    *at += strspn(*at, " ");
    if (!take_digits(at, 1, 9, &count))
        return false;
    *at += strspn(*at, " ");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (size_t length = strlen(units[i].name); length >= 3; length--) {
            if (strncasecmp(*at, units[i].name, length) != 0)
                continue;
            *at += length;
            *seconds = sign * count * units[i].seconds;
            return llabs(*seconds) < TIME_MAX;
        }
    }
    *seconds = sign * count;
    return !**at || take_word(at, "s");
}

bool compat_slurm_moment(const char *text, int64_t now, int64_t *moment)
{
    uint64_t seconds = 0;
    int64_t offset = 0;
    bool is_absolute = take_word(&text, "uts");
    bool good = is_absolute ? text_to_number(text, TIME_MAX, &seconds)
                            : take_word(&text, "now") && take_offset(&text, &offset) && !*text;
    *moment = is_absolute ? (int64_t)seconds : now + offset;
    return good && *moment > 0 && *moment <= TIME_MAX;
}

static bool take_clock(const char **at, struct tm *clock)
{
    static const struct {
        const char *name;
        int hour;
    } named[] = {{"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}};
    const char *text = *at;
    *clock = (struct tm){0};
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        clock->tm_hour = named[i].hour;
        if (take_word(at, named[i].name))
            return true;
    }
    if (!take_digits(&text, 1, 2, &clock->tm_hour) || !take_word(&text, ":") ||
        !take_digits(&text, 2, 2, &clock->tm_min) ||
        (take_word(&text, ":") && !take_digits(&text, 2, 2, &clock->tm_sec)))
        return false;
    text += strspn(text, " ");
    bool is_pm = take_word(&text, "pm");
    if (is_pm || take_word(&text, "am")) {
        if (clock->tm_hour > 12)
            return false;
        clock->tm_hour = clock->tm_hour % 12 + (is_pm ? 12 : 0);
    }
    *at = text;
    return true;
}

/* YYYY-MM-DD, or MM/DD[/YY] with slashes, dots or nothing between. The year is 0 if it is open. */
static bool take_date(const char **at, struct tm *day)
{
    int year = 0;
    if (strspn(*at, DIGITS) == 4 && (*at)[4] == '-' && strspn(*at + 5, DIGITS) == 2 &&
        (*at)[7] == '-') {
        take_digits(at, 4, 4, &year);
        day->tm_year = year - 1900;
        day->tm_mon = two_digits(*at + 1) - 1;
        *at += 4;
        return year > 1900 && take_digits(at, 1, 2, &day->tm_mday);
    }
    if (!take_digits(at, 1, 2, &day->tm_mon))
        return false;
    day->tm_mon--;
    *at += **at == '/' || **at == '.';
    if (!take_digits(at, 1, 2, &day->tm_mday))
        return false;
    *at += **at == '/' || **at == '.';
    day->tm_year = take_digits(at, 2, 2, &year) && year ? year + 100 : 0;
    return true;
}

static bool take_day(const char **at, struct tm now, struct tm *day)
{
    int64_t offset = 0;
    if (text_is_digit(**at))
        return take_date(at, day) && !text_is_digit(**at);
    if (take_word(at, "tomorrow"))
        offset = DAY;
    else if (!take_word(at, "today") && !(take_word(at, "now") && take_offset(at, &offset)))
        return false;
    /* Less than a day would depend on how the clocks change. */
    return offset % DAY == 0 && gmtime_r(&(time_t){timegm(&now) + offset}, day);
}

bool compat_slurm_time(const char *text, struct tm now, struct tm *fields)
{
    struct tm clock = {0}, day = now, other;
    bool has_clock = false, has_day = false, starts_now = strncasecmp(text, "now", 3) == 0;
    if (!starts_now && strcasestr(text, "now"))
        return false;
    while (*(text += strspn(text, " \t-"))) {
        if (*text == 'T' && !strchr("oOeE", text[1])) {
            text++;
        } else if (!has_clock && take_clock(&text, &other)) {
            has_clock = true;
            clock = other;
        } else if (!has_day && take_day(&text, now, &day)) {
            has_day = true;
        } else {
            return false;
        }
    }
    *fields = (struct tm){clock.tm_sec, clock.tm_min, clock.tm_hour,
                          day.tm_mday,  day.tm_mon,   day.tm_year};
    int days_ahead = (day.tm_mon - now.tm_mon) * 32 + day.tm_mday - now.tm_mday;
    bool has_passed = days_ahead ? days_ahead < 0 : minute_of_day(clock) <= minute_of_day(now);
    if (!day.tm_year)
        fields->tm_year = now.tm_year + has_passed;
    bool good = (has_clock || (has_day && !starts_now)) && is_valid(*fields);
    fields->tm_mday += !has_day && has_passed;
    return good;
}

bool compat_slurm_length(const char *text, int64_t *seconds)
{
    static const int64_t units[] = {DAY, HOUR, MINUTE, 1};
    int parts[COUNT_OF(units)];
    size_t count = 0;
    bool has_days = strchr(text, '-');
    *seconds = 365 * DAY;
    if (strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinite") == 0 ||
        text_equal(text, "-1"))
        return true;
    do {
        if (count == 3U + has_days || !take_digits(&text, 1, 9, &parts[count++]))
            return false;
    } while (take_word(&text, has_days && count == 1 ? "-" : ":"));
    size_t first = has_days ? 0 : count == 3 ? 1 : 2;
    *seconds = 0;
    for (size_t i = 0; i < count; i++)
        *seconds += parts[i] * units[first + i];
    return !*text;
}

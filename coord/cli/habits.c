#include "cli/habits.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "cli/verbs.h"

void habit_set(struct cli *cli, enum flag flag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    words_add(cli->arena, &cli->flags[flag], arena_vprintf(cli->arena, format, arguments));
    va_end(arguments);
}

void habit_refuse(struct cli *cli, const char *option, const char *why)
{
    cli_fail(cli, EXIT_BAD_INPUT, "unsupported", "%.80s cannot be honoured: %s", option, why);
}

int64_t habit_local_time(struct cli *cli, const char *option, struct tm fields)
{
    int64_t moments[2], shown = timegm(&fields);
    int count = moment_resolve(moment_local_zone(), shown, moments);
    if (count != 1)
        cli_bad_input(cli, "%s: %s %s here, as the clocks change; set TZ=UTC and give it in that",
                      option, moment_short(cli->arena, shown),
                      count ? "comes twice" : "does not exist");
    return moments[0];
}

void habit_run(struct cli *cli, const char *verb, const char *id)
{
    cli->arguments = (struct words){0};
    if (id)
        words_add(cli->arena, &cli->arguments, id);
    for (cli->verb = VERBS; !text_equal(cli->verb->name, verb);)
        cli->verb++;
    cli->verb->run(cli);
}

const char *habit_of_link(const char *argv0)
{
    static char *const names[] = {"pbs_rsub", "pbs_rstat", "pbs_ralter", "pbs_rdel", "scontrol"};
    const char *name = strrchr(argv0, '/') ? strrchr(argv0, '/') + 1 : argv0;
    return !words_have(names, COUNT_OF(names), name) ? NULL
           : text_starts(name, "pbs_")               ? name + strlen("pbs_")
                                                     : name;
}

void habit_pass_on(struct cli *cli, const char *program, char **arguments)
{
    struct words folders = text_split(cli->arena, text_or_empty(getenv("PATH")), ":");
    struct stat self = {0}, other;
    stat("/proc/self/exe", &self);
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = arena_printf(cli->arena, "%s/%s", folders.items[i], program);
        if (stat(path, &other) == 0 && (other.st_dev != self.st_dev || other.st_ino != self.st_ino))
            execv(path, arguments);
    }
    cli_fail(cli, EXIT_BAD_INPUT, "usage", "this %s is a link to resv, and PATH has no real one",
             program);
}

static bool is_valid(struct tm fields)
{
    struct tm normal = fields;
    timegm(&normal);
    return normal.tm_mday == fields.tm_mday && normal.tm_mon == fields.tm_mon &&
           normal.tm_hour == fields.tm_hour && normal.tm_min == fields.tm_min;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + text[1] - '0';
}

bool habit_pbs_time(const char *text, struct tm now, struct tm *fields)
{
    size_t length = strspn(text, "0123456789");
    const char *end = text + length;
    if (length < 4 || length > 12 || length % 2 ||
        (*end && (*end != '.' || strspn(end + 1, "0123456789") != 2 || end[3])))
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
    fields->tm_mday +=
        length == 4 && fields->tm_hour * 60 + fields->tm_min <= now.tm_hour * 60 + now.tm_min;
    return good;
}

bool habit_slurm_time(const char *text, struct tm now, struct tm *fields)
{
    static const char *const named[][2] = {{"midnight", "00:00"},
                                           {"elevenses", "11:00"},
                                           {"noon", "12:00"},
                                           {"fika", "15:00"},
                                           {"teatime", "16:00"}};
    /* The first six have no date, and the next five no year. */
    static const char *const forms[] = {
        "%H:%M:%S", "%H:%M",    "%I:%M:%S%p",     "%I:%M%p",           "%I:%M:%S %p",
        "%I:%M %p", "%m/%d",    "%m.%d",          "%m/%d-%H:%M",       "%m/%d-%H:%M:%S",
        "%m%d",     "%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%m/%d/%y",
        "%m.%d.%y", "%m%d%y",   "%m/%d/%y-%H:%M", "%m/%d/%y-%H:%M:%S"};
    struct tm midnight = {.tm_year = now.tm_year, .tm_mon = now.tm_mon, .tm_mday = now.tm_mday};
    for (size_t i = 0; i < COUNT_OF(named); i++)
        text = strcasecmp(text, named[i][0]) == 0 ? named[i][1] : text;
    *fields = midnight;
    fields->tm_mday += strcasecmp(text, "tomorrow") == 0;
    if (strcasecmp(text, "today") == 0 || strcasecmp(text, "tomorrow") == 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        *fields = midnight;
        const char *rest = strptime(text, forms[i], fields);
        if (!rest || *rest || (!strpbrk(text, ":/.-") && strlen(text) != 4 && strlen(text) != 6) ||
            !is_valid(*fields))
            continue;
        bool has_passed =
            timegm(&(struct tm){fields->tm_sec, fields->tm_min, fields->tm_hour, fields->tm_mday,
                                fields->tm_mon, fields->tm_year}) < timegm(&now);
        fields->tm_mday += i < 6 && has_passed;
        fields->tm_year += i >= 6 && i < 11 && has_passed;
        return true;
    }
    return false;
}

bool habit_slurm_length(const char *text, int64_t *seconds)
{
    int64_t parts[4], total = 0;
    size_t count = 0;
    bool has_days = strchr(text, '-');
    if (strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinite") == 0) {
        *seconds = 365 * DAY;
        return true;
    }
    for (char *end = NULL; count < COUNT_OF(parts) && text_is_digit(*text);
         text = end + (*end != '\0')) {
        parts[count] = MIN(strtoll(text, &end, 10), INT32_MAX);
        if (*end && (*end != (has_days && !count ? '-' : ':') || !end[1]))
            return false;
        count++;
    }
    static const int64_t units[] = {DAY, HOUR, MINUTE, 1};
    size_t first = has_days ? 0 : count == 3 ? 1 : 2;
    for (size_t i = 0; i < count && first + i < COUNT_OF(units); i++)
        total += parts[i] * units[first + i];
    *seconds = total;
    return !*text && count > has_days && first + count <= COUNT_OF(units);
}

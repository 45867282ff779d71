#include "base/quantity.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/invariant.h"
#include "base/text.h"

#define DURATION_MAX (36600 * DAY)
#define MEMORY_MB_MAX 1e12
#define DURATION_FORMS "write 90m, 2h30m, 3d, 02:00:00 or 1-12:00:00"

struct unit {
    const char *names;
    double size;
};

static const struct unit TIME_UNITS[] = {
    {"w week weeks", 7 * DAY},        {"d day days", DAY},
    {"h hr hrs hour hours", HOUR},    {"m min mins minute minutes", MINUTE},
    {"s sec secs second seconds", 1},
};

static const struct unit MEMORY_UNITS[] = {
    {"k kb kib", 1.0 / 1024},
    {"m mb mib", 1},
    {"g gb gib", 1024},
    {"t tb tib", 1024 * 1024},
};

/* Reads "1.5 h". Returns the unit's index, or `count` if there is no number with a known unit. */
static size_t read_amount(struct arena *arena, const char **at, const struct unit *units,
                          size_t count, double *amount)
{
    size_t length = strspn(*at, "0123456789");
    if (length && (*at)[length] == '.' && text_is_digit((*at)[length + 1]))
        length += 1 + strspn(*at + length + 1, "0123456789");
    if (length == 0 || length > 15)
        return count;
    *amount = strtod(arena_strndup(arena, *at, length), NULL);
    *at += length + strspn(*at + length, " ");
    const char *name = *at;
    while (text_is_word_character(**at, "") && !text_is_digit(**at))
        ++*at;
    name = arena_strndup(arena, name, (size_t)(*at - name));
    *at += strspn(*at, " ");
    for (size_t i = 0; i < count; i++) {
        struct words names = text_split(arena, units[i].names, " ");
        for (size_t k = 0; k < names.count; k++) {
            if (strcasecmp(names.items[k], name) == 0) {
                *amount *= units[i].size;
                return i;
            }
        }
    }
    return count;
}

static bool parse_units(struct arena *arena, const char *at, int64_t *seconds, struct error *error)
{
    double total = 0, amount = 0;
    size_t next = 0;
    do {
        size_t unit = read_amount(arena, &at, TIME_UNITS, COUNT_OF(TIME_UNITS), &amount);
        if (unit == COUNT_OF(TIME_UNITS) || unit < next)
            return error_set(error, DURATION_FORMS);
        next = unit + 1;
        total += amount;
    } while (*at);
    *seconds = total > (double)DURATION_MAX ? DURATION_MAX + 1 : (int64_t)(total + 0.5);
    if (*seconds <= DURATION_MAX &&
        ((double)*seconds - total > 1e-4 || total - (double)*seconds > 1e-4))
        return error_set(error, "it is not a whole number of seconds");
    return true;
}

static bool parse_clock(struct arena *arena, const char *text, int64_t *seconds,
                        struct error *error)
{
    static const int64_t sizes[] = {DAY, HOUR, MINUTE, 1};
    struct words fields = text_split(arena, text, "-:");
    bool has_days = text[strcspn(text, "-:")] == '-';
    size_t first = has_days ? 0 : 1;
    const char *colons = has_days ? strchr(text, '-') + 1 : text;
    if (fields.count < 2 || first + fields.count > COUNT_OF(sizes) || strchr(colons, '-') ||
        strlen(text_join(arena, fields.items, fields.count, ":")) != strlen(text))
        return error_set(error, DURATION_FORMS);
    if (!has_days && fields.count == 2)
        return error_set(error,
                         "it is ambiguous: hours and minutes, or minutes and seconds as Slurm and "
                         "PBS read it; write %sh%sm or %sm%ss",
                         fields.items[0], fields.items[1], fields.items[0], fields.items[1]);
    *seconds = 0;
    for (size_t i = 0; i < fields.count && first + i < COUNT_OF(sizes); i++) {
        uint64_t value;
        if (!text_to_number(fields.items[i],
                            i == 0           ? DURATION_MAX
                            : first + i == 1 ? 23
                                             : 59,
                            &value))
            return error_set(error, "a field is out of range; " DURATION_FORMS);
        *seconds += (int64_t)value * sizes[first + i];
    }
    return true;
}

bool duration_parse(const char *text, int64_t *seconds, struct error *error)
{
    struct arena *arena = arena_create();
    const char *at = text_trim(arena, text);
    bool good = true;
    if (text_equal(at, "0"))
        *seconds = 0;
    else if (*at && !at[strspn(at, "0123456789")])
        good = error_set(error,
                         "it is ambiguous: Slurm reads a bare number as minutes, and PBS as "
                         "seconds; write %.20sm or %.20ss",
                         at, at);
    else if (*at && !at[strspn(at, "0123456789:-")])
        good = parse_clock(arena, at, seconds, error);
    else
        good = parse_units(arena, at, seconds, error);
    if (good && *seconds > DURATION_MAX)
        good = error_set(error, "it is longer than 100 years");
    if (!good)
        error_prefix(error, "bad duration '%s': ", text_shorten(arena, text, 60));
    arena_destroy(arena);
    return good;
}

char *duration_format(struct arena *arena, int64_t seconds)
{
    struct text text = {.arena = arena};
    for (size_t i = 1; i < COUNT_OF(TIME_UNITS); i++) {
        int64_t size = (int64_t)TIME_UNITS[i].size;
        if (seconds >= size)
            text_addf(&text, "%" PRId64 "%c", seconds / size, TIME_UNITS[i].names[0]);
        seconds %= size;
    }
    return text.length ? text.bytes : "0s";
}

bool memory_parse(const char *text, uint64_t *megabytes, struct error *error)
{
    struct arena *arena = arena_create();
    const char *at = text_trim(arena, text);
    double amount = 0;
    size_t unit = read_amount(arena, &at, MEMORY_UNITS, COUNT_OF(MEMORY_UNITS), &amount);
    bool good = unit < COUNT_OF(MEMORY_UNITS) && !*at && amount <= MEMORY_MB_MAX;
    if (good)
        *megabytes = (uint64_t)amount + ((double)(uint64_t)amount < amount);
    else
        error_set(error, "bad size of memory '%s': give a number with a unit, as in 512M or 256G",
                  text_shorten(arena, text, 60));
    arena_destroy(arena);
    return good;
}

char *memory_format(struct arena *arena, uint64_t megabytes)
{
    if (megabytes && megabytes % 1024 == 0)
        return arena_printf(arena, "%" PRIu64 "G", megabytes / 1024);
    return arena_printf(arena, "%" PRIu64 "M", megabytes);
}

char *money_format(struct arena *arena, uint64_t millionths)
{
    return arena_printf(arena, "%.*f", millionths && millionths < MONEY_UNIT / 100 ? 4 : 2,
                        (double)millionths / MONEY_UNIT);
}

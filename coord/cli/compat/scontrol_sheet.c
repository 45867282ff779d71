#include "cli/compat/scontrol_sheet.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/compat/times.h"
#include "cli/print.h"

#define NOTHING "(null)"
#define TIME_FORMAT_MAX 31
#define PURGE_DEFAULT (5 * MINUTE)

static bool has_key(const char *field, const char *key)
{
    return text_starts(field, key) && field[strlen(key)] == '=';
}

/* Spaces end a field, but for the name, which StartTime follows, and the comment, which is last. */
struct sheet sheet_read(struct arena *arena, const char *line)
{
    struct sheet sheet = {0};
    while (*(line += strspn(line, " "))) {
        const char *next = sheet.fields.count ? NULL : strstr(line, " StartTime=");
        size_t length = next                       ? (size_t)(next - line)
                        : has_key(line, "Comment") ? strlen(line)
                                                   : strcspn(line, " ");
        words_add(arena, &sheet.fields, arena_strndup(arena, line, length));
        line += length;
    }
    return sheet;
}

const char *sheet_get(struct sheet sheet, const char *key)
{
    for (size_t i = 0; i < sheet.fields.count; i++) {
        if (has_key(sheet.fields.items[i], key)) {
            const char *value = sheet.fields.items[i] + strlen(key) + 1;
            return text_equal(value, NOTHING) ? "" : value;
        }
    }
    return "";
}

void sheet_set(struct arena *arena, struct sheet *sheet, const char *key, const char *value)
{
    char *field =
        arena_printf(arena, "%s=%s", key, value[0] || text_equal(key, "Flags") ? value : NOTHING);
    for (size_t i = 0; i < sheet->fields.count; i++) {
        if (has_key(sheet->fields.items[i], key)) {
            sheet->fields.items[i] = field;
            return;
        }
    }
    words_add(arena, &sheet->fields, field);
}

void sheet_remove(struct sheet *sheet, const char *key)
{
    size_t kept = 0;
    for (size_t i = 0; i < sheet->fields.count; i++)
        if (!has_key(sheet->fields.items[i], key))
            sheet->fields.items[kept++] = sheet->fields.items[i];
    sheet->fields.count = kept;
}

char *sheet_length(struct arena *arena, int64_t seconds)
{
    return arena_printf(arena, "%s%02d:%02d:%02d",
                        seconds >= DAY ? arena_printf(arena, "%" PRId64 "-", seconds / DAY) : "",
                        (int)(seconds / HOUR % 24), (int)(seconds / MINUTE % 60),
                        (int)(seconds % 60));
}

/* Slurm counts a thousand days to a year here, so any other year is far. */
static const char *relative_format(int64_t now, int64_t moment)
{
    struct tm today, then;
    localtime_r(&(time_t){now}, &today);
    localtime_r(&(time_t){moment}, &then);
    int days = then.tm_yday - today.tm_yday;
    return then.tm_year != today.tm_year ? "%-d %b %Y"
           : days == -1                  ? "Ystday %H:%M"
           : days == 0                   ? "%H:%M:%S"
           : days == 1                   ? "Tomorr %H:%M"
           : days > 1 && days <= 6       ? "%a %H:%M"
                                         : "%-d %b %H:%M";
}

static const char *show_time(struct cli *cli, const char *seconds)
{
    const char *format = text_or_empty(getenv("SLURM_TIME_FORMAT"));
    uint64_t moment = 0;
    if (!text_to_number(seconds, TIME_MAX, &moment))
        return seconds;
    if (text_equal(format, "relative"))
        format = relative_format(cli->now, (int64_t)moment);
    else if (!strchr(format, '%') || strlen(format) > TIME_FORMAT_MAX)
        format = "%FT%T";
    return format_time_as(cli->arena, (int64_t)moment, format);
}

void sheet_print(struct cli *cli, struct sheet sheet, bool one_line)
{
    static char *const starts_a_line[] = {"Nodes", "NodeName",      "TRES",   "AllowedPartitions",
                                          "Users", "MaxStartDelay", "Comment"};
    for (size_t i = 0; i < sheet.fields.count; i++) {
        char *value = arena_strdup(cli->arena, sheet.fields.items[i]);
        const char *key = strsep(&value, "=");
        bool breaks = !one_line && words_have(starts_a_line, COUNT_OF(starts_a_line), key),
             is_time = value && (text_equal(key, "StartTime") || text_equal(key, "EndTime"));
        cli_print(cli, "%s%s%s%s%s",
                  !i       ? ""
                  : breaks ? "\n   "
                           : " ",
                  text_equal(key, "NodeName") ? "  " : "", key, value ? "=" : "",
                  is_time ? show_time(cli, value) : text_or_empty(value));
    }
    cli_print(cli, one_line ? "\n" : "\n\n");
}

/* Slurm's form for a number that may be missing. */
static void put_optional(json_object *json, const char *key, uint64_t number)
{
    json_object *object = json_put_object(json, key);
    json_put_flag(object, "set", number);
    json_put_flag(object, "infinite", false);
    json_put_number(object, "number", number);
}

static uint64_t number_in(struct sheet sheet, const char *key)
{
    return strtoull(sheet_get(sheet, key), NULL, 10);
}

static uint64_t seconds_in(const char *length)
{
    int64_t seconds = 0;
    return compat_slurm_length(length, &seconds) ? (uint64_t)seconds : 0;
}

static void put_flags(struct arena *arena, json_object *json, struct sheet sheet)
{
    struct words flags = text_split(arena, sheet_get(sheet, "Flags"), ",");
    uint64_t purge = PURGE_DEFAULT;
    for (size_t i = 0; i < flags.count; i++) {
        char *value = flags.items[i];
        strsep(&value, "=");
        purge = value ? seconds_in(value) : purge;
    }
    json_put(json, "flags", render_texts(flags.items, flags.count));
    put_optional(json_put_object(json, "purge_completed"), "time", purge);
}

static void put_cores(json_object *array, struct words fields)
{
    for (size_t i = 1; i < fields.count; i++) {
        if (!has_key(fields.items[i - 1], "NodeName") || !has_key(fields.items[i], "CoreIDs"))
            continue;
        json_object *item = json_add_object(array);
        json_put_text(item, "node", strchr(fields.items[i - 1], '=') + 1);
        json_put_text(item, "core", strchr(fields.items[i], '=') + 1);
    }
}

void sheet_print_json(struct cli *cli, const struct sheet *sheets, size_t count)
{
    static const char *const texts[][2] = {
        {"name", "ReservationName"},    {"node_list", "Nodes"},   {"features", "Features"},
        {"partition", "PartitionName"}, {"tres", "TRES"},         {"users", "Users"},
        {"groups", "Groups"},           {"accounts", "Accounts"}, {"licenses", "Licenses"},
        {"burst_buffer", "BurstBuffer"}};
    json_object *json = json_object_new_object(), *array = json_put_array(json, "reservations");
    for (const struct sheet *sheet = sheets; count--; sheet++) {
        json_object *item = json_add_object(array);
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            json_put_text(item, texts[i][0], sheet_get(*sheet, texts[i][1]));
        put_optional(item, "start_time", number_in(*sheet, "StartTime"));
        put_optional(item, "end_time", number_in(*sheet, "EndTime"));
        json_put_number(item, "node_count", number_in(*sheet, "NodeCnt"));
        json_put_number(item, "core_count", number_in(*sheet, "CoreCnt"));
        put_cores(json_put_array(item, "core_specializations"), sheet->fields);
        put_flags(cli->arena, item, *sheet);
        json_put_number(item, "max_start_delay", seconds_in(sheet_get(*sheet, "MaxStartDelay")));
        json_put_object(item, "watts");
    }
    put_optional(json, "last_update", (uint64_t)cli->now);
    json_put_object(json, "meta");
    json_put_array(json, "errors");
    json_put_array(json, "warnings");
    cli_print_json(cli, json);
}

#include "view/format.h"

#include <time.h>

#include "base/moment.h"
#include "plan/record.h"

static struct tm local_fields(int64_t moment)
{
    struct tm fields = {0};
    time_t seconds = moment;
    tzset();
    localtime_r(&seconds, &fields);
    return fields;
}

char *format_time(struct arena *arena, int64_t moment)
{
    struct tm fields = local_fields(moment);
    return arena_printf(arena, "%s %s", moment_short(arena, moment + fields.tm_gmtoff),
                        text_or_empty(fields.tm_zone));
}

char *format_time_as(struct arena *arena, int64_t moment, const char *format)
{
    struct tm fields = local_fields(moment);
    char text[64] = "";
    strftime(text, sizeof text, format, &fields);
    return arena_strdup(arena, text);
}

char *format_window(struct arena *arena, int64_t start, int64_t end)
{
    struct tm first = local_fields(start), last = local_fields(end);
    char *from = format_time(arena, start), *to = format_time(arena, end);
    if (first.tm_gmtoff == last.tm_gmtoff)
        *strrchr(from, ' ') = '\0';
    bool same_day = first.tm_year == last.tm_year && first.tm_yday == last.tm_yday;
    return arena_printf(arena, "%s to %s", from, same_day ? strchr(to, ' ') + 1 : to);
}

char *format_shares(struct arena *arena, const Slot *slot)
{
    struct text text = {.arena = arena};
    PB_EACH (Shard, shard, slot, shards) {
        if (!shard->node_count && !shard_is_absent(shard))
            continue;
        text_separate(&text, ",");
        text_addf(&text, shard_is_absent(shard) ? "%s:absent" : "%s:%u", shard->partition,
                  shard->node_count);
    }
    return text_string(&text);
}

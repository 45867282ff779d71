#include "view/format.h"

#include <inttypes.h>
#include <time.h>

#include "base/invariant.h"
#include "base/moment.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/counts.h"
#include "plan/record.h"

#define FLAG_VALUE_LENGTH_MAX 200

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
        if (!shard_has_anything(shard) && !shard_is_absent(shard))
            continue;
        text_separate(&text, ",");
        text_addf(&text,
                  shard_is_absent(shard) ? "%s:absent"
                  : shard->node_count    ? "%s:%u"
                                         : "%s",
                  shard->partition, shard->node_count);
    }
    return text_string(&text);
}

static void add_flag(struct text *text, const char *flag, const char *value)
{
    if (!value[0])
        return;
    text_separate(text, " ");
    text_addf(text, "--%s %s", flag, text_shorten(text->arena, value, FLAG_VALUE_LENGTH_MAX));
}

static void add_number(struct text *text, const char *flag, uint64_t number, const char *unit)
{
    add_flag(text, flag, number ? arena_printf(text->arena, "%" PRIu64 "%s", number, unit) : "");
}

char *format_need(struct arena *arena, const Need *need)
{
    struct text text = {.arena = arena}, shares = {.arena = arena};
    const Filter *filter = need->filter;
    if (need->min_nodes != need->max_nodes)
        add_flag(&text, "nodes", arena_printf(arena, "%u-%u", need->min_nodes, need->max_nodes));
    else
        add_number(&text, "nodes", need->max_nodes, "");
    PB_EACH (Share, share, need, shares) {
        text_separate(&shares, ",");
        text_addf(&shares, "%s%s%s", share->partition, share->partition[0] ? ":" : "",
                  share->count ? arena_printf(arena, "%u", share->count) : share->hosts);
    }
    add_flag(&text, need_is_named(need) ? "hosts" : "nodes", text_string(&shares));
    add_flag(&text, "share", filter->amount);
    add_flag(&text, "licenses", need->licenses);
    add_flag(&text, "partitions", text_join(arena, need->partitions, need->n_partitions, ","));
    add_flag(&text, "queue", filter->queue);
    add_number(&text, "cpus", filter->cpus, "");
    add_number(&text, "memory", filter->memory_mb, "M");
    add_number(&text, "gpus", filter->gpus, "");
    add_flag(&text, "require", filter->require);
    PB_EACH (char, preference, filter, prefer)
        add_flag(&text, "prefer", preference);
    add_flag(&text, "tolerate", text_join(arena, filter->tolerate, filter->n_tolerate, ","));
    text_add(&text, need->spread ? " --spread" : "");
    return text_string(&text);
}

char *format_access(struct arena *arena, const Access *access)
{
    struct text text = {.arena = arena};
    text_add(&text, access->n_users ? access_describe_users(arena, access, ", ") : "anyone");
    if (access->n_accounts)
        text_addf(&text, " with the account%s %s", text_plural(access->n_accounts),
                  text_join(arena, access->accounts, access->n_accounts, ", "));
    return text.bytes;
}

char *format_entry(const Access *access)
{
    return access->magnetic && access->flex
               ? "need not name it (magnetic), and may also run outside its nodes and times (flex)"
           : access->magnetic ? "may enter without naming it (magnetic)"
           : access->flex     ? "may also run outside its nodes and times (flex)"
                              : "";
}

char *format_eviction(struct arena *arena, Eviction eviction)
{
    struct words words = text_split(arena, EVICTION_WORDS, " ");
    return (size_t)eviction < words.count ? words.items[eviction] : "unknown";
}

char *format_resources(struct arena *arena, const char *amount, const char *licenses)
{
    return arena_printf(arena, "%s%s%s%s", amount_describe(arena, amount), amount[0] ? " each" : "",
                        amount[0] && licenses[0] ? "; " : "", counts_describe(arena, licenses));
}

char *format_slot_resources(struct arena *arena, const Slot *slot)
{
    return format_resources(arena, slot->n_shards ? slot->shards[0]->amount : "",
                            slot_licenses(arena, slot));
}

const char *format_assurance(Shard__Assurance assurance)
{
    static const char *const words[] = {[SHARD__ASSURANCE__NO_CLOUD] = "",
                                        [SHARD__ASSURANCE__REFUSED] = "refused",
                                        [SHARD__ASSURANCE__NOT_RESERVED] = "not_reserved",
                                        [SHARD__ASSURANCE__PENDING] = "pending",
                                        [SHARD__ASSURANCE__ASSURED] = "assured"};
    return (size_t)assurance < COUNT_OF(words) ? words[assurance] : "";
}

#include "base/hostset.h"

#include <stdlib.h>

#include "base/host_syntax.h"
#include "base/invariant.h"

struct host_range host_range_of(const char *name)
{
    size_t length = strlen(name), end = length, start;
    while (end && !text_is_digit(name[end - 1]))
        end--;
    for (start = end; start && text_is_digit(name[start - 1]);)
        start--;
    if (start == end || end - start > HOST_DIGITS_MAX)
        return (struct host_range){name, (uint32_t)length, 0, 0, 0};
    uint64_t number = 0;
    for (size_t i = start; i < end; i++)
        number = number * 10 + (uint64_t)(name[i] - '0');
    return (struct host_range){name, (uint32_t)start, (uint32_t)(end - start), number, number};
}

char *host_range_name(struct arena *arena, const struct host_range *range, uint64_t number)
{
    char *name = arena_strdup(arena, range->name);
    if (range->width)
        host_spell_number(name + range->start, number, range->width);
    return name;
}

int host_range_compare_text(const struct host_range *a, const struct host_range *b)
{
    if (a->name == b->name)
        return 0;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (!a->width != !b->width)
        return a->width ? 1 : -1;
    int order = memcmp(a->name, b->name, a->start);
    return order ? order : strcmp(host_range_suffix(a), host_range_suffix(b));
}

int host_range_compare_form(const struct host_range *a, const struct host_range *b)
{
    int order = host_range_compare_text(a, b);
    return order ? order : (a->width > b->width) - (a->width < b->width);
}

int host_range_compare(const struct host_range *a, const struct host_range *b)
{
    int order = host_range_compare_form(a, b);
    return order ? order : (a->low > b->low) - (a->low < b->low);
}

bool host_range_is_before(const struct host_range *a, const struct host_range *b)
{
    int order = host_range_compare_form(a, b);
    return order ? order < 0 : a->high < b->low;
}

static int in_order(const void *a, const void *b)
{
    return host_range_compare(a, b);
}

/* Appends a range that does not come before the last, or joins it to that. There must be room. */
static void append(struct hostset *set, struct host_range range)
{
    struct host_range *last = set->count ? &set->ranges[set->count - 1] : NULL;
    if (last && range.low <= last->high + 1 && host_range_compare_form(last, &range) == 0)
        last->high = MAX(last->high, range.high);
    else
        set->ranges[set->count++] = range;
}

struct hostset hostset_of_ranges(struct host_range *ranges, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && host_range_compare(&ranges[sorted - 1], &ranges[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(ranges, count, sizeof *ranges, in_order);
    struct hostset set = {ranges, 0};
    for (size_t i = 0; i < count; i++)
        append(&set, ranges[i]);
    return set;
}

struct hostset hostset_of_names(struct arena *arena, struct words names)
{
    struct host_range *ranges = ARENA_ARRAY(arena, struct host_range, names.count);
    for (size_t i = 0; i < names.count; i++)
        ranges[i] = host_range_of(names.items[i]);
    return hostset_of_ranges(ranges, names.count);
}

/* Returns the segment whose brackets give the last digits of every name, or NULL if the names must
 * be spelled out. */
static const struct host_segment *counting_segment(const struct host_pattern *pattern)
{
    const struct host_segment *tail = &pattern->segments[pattern->count - 1];
    size_t digits = 0;
    for (size_t i = 0; i < tail->length; i++)
        if (text_is_digit(tail->literal[i]))
            return NULL;
    for (const struct host_segment *segment = tail; segment-- > pattern->segments;) {
        char spelled[HOST_DIGITS_MAX + 2];
        size_t widest = 0, length = segment->length;
        for (size_t i = 0; i < segment->range_count; i++)
            widest = MAX(widest, host_spell_number(spelled, segment->ranges[i].high,
                                                   segment->ranges[i].width));
        for (digits += widest; length && text_is_digit(segment->literal[length - 1]); length--)
            digits++;
        if (length)
            break;
    }
    return pattern->count > 1 && digits <= HOST_DIGITS_MAX ? tail - 1 : NULL;
}

static uint64_t count_ranges(const struct host_pattern *pattern)
{
    const struct host_segment *counting = counting_segment(pattern);
    uint64_t numbers = 0;
    for (size_t i = 0; counting && i < counting->range_count; i++)
        numbers += counting->ranges[i].high - counting->ranges[i].low + 1;
    return numbers ? pattern->names / numbers * counting->range_count : pattern->names;
}

bool hostset_measure(struct arena *arena, const char *list, struct hostset_size *size,
                     struct error *error)
{
    for (const char *at = list; host_list_has_more(&at);) {
        struct host_pattern pattern;
        if (!host_pattern_read(arena, &at, &pattern, error))
            return false;
        size->names += pattern.names;
        size->bytes += pattern.names * pattern.longest;
        size->ranges += count_ranges(&pattern);
        if (!host_list_check_size(size->names, size->bytes, error))
            return false;
        if (size->ranges > HOST_RANGES_MAX)
            return error_set(error,
                             "a request can name at most %d separate hosts or ranges of hosts; "
                             "write ranges as in n[1-100], or give a number of nodes",
                             HOST_RANGES_MAX);
    }
    return true;
}

struct parser {
    struct arena *arena;
    struct hostset found; /* in the order written */
    const struct host_segment *counting;
    char name[HOST_NAME_LENGTH_MAX + 1];
};

/* Adds the name that has been spelled up to `length`, and the `more` that follow it. Ranges in a
 * row share one name, which makes them quick to compare. */
static void add_names(struct parser *parser, size_t length, uint64_t more)
{
    struct hostset *found = &parser->found;
    parser->name[length] = '\0';
    struct host_range range = host_range_of(parser->name);
    const struct host_range *last = found->count ? &found->ranges[found->count - 1] : NULL;
    range.name = last && host_range_compare_form(last, &range) == 0
                     ? last->name
                     : arena_strndup(parser->arena, parser->name, length);
    range.high += more;
    ARENA_PUSH(parser->arena, found->ranges, found->count, range);
}

static void add_counted(struct parser *parser, size_t length, struct host_numbers numbers)
{
    const struct host_segment *tail = parser->counting + 1;
    for (uint64_t low = numbers.low, high; low <= numbers.high; low = high + 1) {
        size_t width = host_spell_number(parser->name + length, low, numbers.width);
        high = 9;
        for (size_t i = 1; i < width; i++)
            high = high * 10 + 9;
        high = MIN(high, numbers.high);
        memcpy(parser->name + length + width, tail->literal, tail->length);
        add_names(parser, length + width + tail->length, high - low);
    }
}

static void add_segment(struct parser *parser, const struct host_segment *segment, size_t length)
{
    memcpy(parser->name + length, segment->literal, segment->length);
    length += segment->length;
    if (!segment->range_count)
        add_names(parser, length, 0);
    for (size_t i = 0; i < segment->range_count; i++) {
        const struct host_numbers *numbers = &segment->ranges[i];
        if (segment == parser->counting)
            add_counted(parser, length, *numbers);
        for (uint64_t value = numbers->low; segment != parser->counting && value <= numbers->high;
             value++)
            add_segment(parser, segment + 1,
                        length + host_spell_number(parser->name + length, value, numbers->width));
    }
}

struct hostset hostset_parse(struct arena *arena, const char *list)
{
    struct parser parser = {.arena = arena};
    struct error error;
    uint64_t names = 0, bytes = 0;
    for (const char *at = list; host_list_has_more(&at);) {
        struct host_pattern pattern;
        if (!host_pattern_read(arena, &at, &pattern, &error) ||
            !host_list_check_size(names += pattern.names, bytes += pattern.names * pattern.longest,
                                  &error))
            return (struct hostset){0};
        parser.counting = counting_segment(&pattern);
        add_segment(&parser, pattern.segments, 0);
    }
    return hostset_of_ranges(parser.found.ranges, parser.found.count);
}

uint64_t hostset_count(struct hostset set)
{
    uint64_t count = 0;
    for (size_t i = 0; i < set.count; i++)
        count += set.ranges[i].high - set.ranges[i].low + 1;
    return count;
}

struct hostset hostset_union(struct arena *arena, struct hostset a, struct hostset b)
{
    if (!a.count || !b.count)
        return a.count ? a : b;
    struct hostset both = {ARENA_ARRAY(arena, struct host_range, a.count + b.count), 0};
    for (size_t i = 0, k = 0; i < a.count || k < b.count;) {
        bool from_a =
            k == b.count || (i < a.count && host_range_compare(&a.ranges[i], &b.ranges[k]) < 0);
        append(&both, from_a ? a.ranges[i++] : b.ranges[k++]);
    }
    return both;
}

struct hostset hostset_minus(struct arena *arena, struct hostset a, struct hostset b)
{
    if (!a.count || !b.count)
        return a;
    struct hostset rest = {0};
    for (size_t i = 0, next = 0; i < a.count; i++) {
        struct host_range left = a.ranges[i];
        while (next < b.count && host_range_is_before(&b.ranges[next], &left))
            next++;
        for (size_t k = next;
             k < b.count && left.low <= left.high && !host_range_is_before(&left, &b.ranges[k]);
             k++) {
            struct host_range piece = left;
            piece.high = b.ranges[k].low - 1;
            if (b.ranges[k].low > left.low)
                ARENA_PUSH(arena, rest.ranges, rest.count, piece);
            left.low = b.ranges[k].high + 1;
        }
        if (left.low <= left.high)
            ARENA_PUSH(arena, rest.ranges, rest.count, left);
    }
    return rest;
}

struct hostset hostset_and(struct arena *arena, struct hostset a, struct hostset b)
{
    return hostset_minus(arena, a, hostset_minus(arena, a, b));
}

struct hostset hostset_take(struct arena *arena, struct hostset *set, uint64_t count)
{
    struct hostset taken = {0};
    while (count && set->count) {
        struct host_range piece = set->ranges[0];
        piece.high = MIN(piece.high, piece.low + count - 1);
        ARENA_PUSH(arena, taken.ranges, taken.count, piece);
        count -= piece.high - piece.low + 1;
        if (piece.high < set->ranges->high)
            set->ranges->low = piece.high + 1;
        else
            *set = (struct hostset){set->ranges + 1, set->count - 1};
    }
    return taken;
}

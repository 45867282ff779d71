#include "base/hostlist.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"

#define DIGITS_MAX 18
static const char SEPARATORS[] = ", \t\r\n";
static const char DIGITS[] = "0123456789";

struct range {
    uint64_t low, high;
    size_t width;
};

/* Literal text, then the ranges of the brackets after it, if any. */
struct segment {
    const char *literal;
    size_t length;
    struct range *ranges;
    size_t range_count;
};

struct pattern {
    struct segment segments[HOST_BRACKETS_MAX + 1];
    size_t count;
    uint64_t names;
    size_t longest;
};

static size_t read_number(const char **at, uint64_t *value)
{
    *at += strspn(*at, " ");
    size_t width = strspn(*at, DIGITS);
    if (width == 0 || width > DIGITS_MAX)
        return 0;
    *value = strtoull(*at, NULL, 10);
    *at += width;
    *at += strspn(*at, " ");
    return width;
}

static bool read_range(const char **at, struct range *range, struct error *error)
{
    if (!(range->width = read_number(at, &range->low)))
        return error_set(error, "brackets hold numbers and ranges, as in n[01-10,15]");
    range->high = range->low;
    if (**at != '-')
        return true;
    ++*at;
    size_t width = read_number(at, &range->high);
    if (!width)
        return error_set(error, "a range needs an end, as in n[01-10]");
    if (range->high < range->low)
        return error_set(error, "the range runs backwards; write %0*" PRIu64 "-%0*" PRIu64,
                         (int)width, range->high, (int)range->width, range->low);
    int spelled = snprintf(NULL, 0, "%0*" PRIu64, (int)range->width, range->high);
    if (width > (size_t)spelled)
        return error_set(error, "the ends of a range are padded differently; pad both, as in "
                                "n[01-09], or neither");
    return true;
}

static bool read_brackets(struct arena *arena, const char **at, struct pattern *pattern,
                          struct segment *segment, struct error *error)
{
    uint64_t count = 0;
    size_t widest = 0;
    do {
        struct range range;
        ++*at;
        if (!read_range(at, &range, error))
            return false;
        ARENA_PUSH(arena, segment->ranges, segment->range_count, range);
        count += range.high - range.low + 1;
        widest = MAX(widest, (size_t)snprintf(NULL, 0, "%0*" PRIu64, (int)range.width, range.high));
        if (count > HOSTS_MAX || count * pattern->names > HOSTS_MAX)
            return error_set(error, "it has more than %d hosts", HOSTS_MAX);
    } while (**at == ',');
    if (**at != ']')
        return error_set(error, **at ? "brackets hold numbers and ranges, as in n[01-10,15]"
                                     : "a '[' is not closed");
    ++*at;
    pattern->names *= count;
    pattern->longest += widest;
    return true;
}

static bool read_pattern(struct arena *arena, const char **at, struct pattern *pattern,
                         struct error *error)
{
    if (**at == '-')
        return error_set(error, "a host name cannot start with '-'; ranges go in brackets");
    for (;;) {
        struct segment *segment = &pattern->segments[pattern->count++];
        *segment = (struct segment){.literal = *at};
        while (text_is_word_character(**at, "-_."))
            ++*at;
        segment->length = (size_t)(*at - segment->literal);
        pattern->longest += segment->length;
        if (**at != '[')
            break;
        if (pattern->count > HOST_BRACKETS_MAX)
            return error_set(error, "a name has more than %d brackets", HOST_BRACKETS_MAX);
        if (!read_brackets(arena, at, pattern, segment, error))
            return false;
    }
    if (**at == ']')
        return error_set(error, "a ']' has no '['");
    if (**at && !strchr(SEPARATORS, **at))
        return error_set(error, "a host name cannot contain '%c'; separate hosts with commas",
                         **at);
    if (pattern->longest > HOST_NAME_LENGTH_MAX)
        return error_set(error, "a name is longer than %d characters", HOST_NAME_LENGTH_MAX);
    return true;
}

static size_t spell_number(char *out, uint64_t value, size_t width)
{
    size_t length = 1;
    for (uint64_t rest = value / 10; rest; rest /= 10)
        length++;
    length = MAX(length, width);
    for (size_t i = length; i--; value /= 10)
        out[i] = DIGITS[value % 10];
    return length;
}

static void spell(struct arena *arena, const struct segment *segment, char *name, size_t length,
                  struct words *names)
{
    memcpy(name + length, segment->literal, segment->length);
    length += segment->length;
    if (!segment->range_count)
        words_add(arena, names, arena_strndup(arena, name, length));
    for (size_t i = 0; i < segment->range_count; i++) {
        const struct range *range = &segment->ranges[i];
        for (uint64_t value = range->low; value <= range->high; value++)
            spell(arena, segment + 1, name,
                  length + spell_number(name + length, value, range->width), names);
    }
}

bool hostlist_expand(struct arena *arena, const char *list, struct words *names,
                     struct error *error)
{
    uint64_t bytes = 0;
    for (const char *at = list; *(at += strspn(at, SEPARATORS));) {
        struct pattern pattern = {.names = 1};
        const char *start = at;
        if (!read_pattern(arena, &at, &pattern, error))
            return error_prefix(error, "bad host list '%s': ", text_shorten(arena, start, 60));
        bytes += pattern.names * pattern.longest;
        if (names->count + pattern.names > HOSTS_MAX || bytes > HOST_BYTES_MAX)
            return error_set(error, "a host list can have at most %d hosts, and %d MB of names",
                             HOSTS_MAX, HOST_BYTES_MAX >> 20);
        char name[HOST_NAME_LENGTH_MAX + 1];
        spell(arena, pattern.segments, name, 0, names);
    }
    return true;
}

void hostlist_measure(struct arena *arena, const char *list, struct hostlist_size *size)
{
    struct error error;
    for (const char *at = list; *(at += strspn(at, SEPARATORS));) {
        struct pattern pattern = {.names = 1};
        if (!read_pattern(arena, &at, &pattern, &error))
            return;
        size->names += pattern.names;
        size->bytes += pattern.names * pattern.longest;
    }
}

struct words hostlist_names(struct arena *arena, const char *list)
{
    struct words names = {0};
    struct error error;
    return hostlist_expand(arena, list, &names, &error) ? names : (struct words){0};
}

static size_t digit_count(const char *text)
{
    size_t count = 0;
    while (text_is_digit(text[count]))
        count++;
    return count;
}

/* Shorter numbers first: n9 < n09 < n10, which keeps each padding's names together. */
static int compare_names(const char *a, const char *b)
{
    while (*a || *b) {
        if (text_is_digit(*a) && text_is_digit(*b)) {
            size_t left = digit_count(a), right = digit_count(b);
            int order = left != right ? (left < right ? -1 : 1) : memcmp(a, b, left);
            if (order)
                return order;
            a += left;
            b += right;
        } else if (*a != *b) {
            return (unsigned char)*a - (unsigned char)*b;
        } else {
            a++;
            b++;
        }
    }
    return 0;
}

static int compare_name_pointers(const void *a, const void *b)
{
    return compare_names(*(char *const *)a, *(char *const *)b);
}

void hostlist_sort(struct words *names)
{
    size_t kept = 1;
    while (kept < names->count && compare_names(names->items[kept - 1], names->items[kept]) < 0)
        kept++;
    if (kept >= names->count)
        return;
    qsort(names->items, names->count, sizeof *names->items, compare_name_pointers);
    kept = 1;
    for (size_t i = 1; i < names->count; i++)
        if (!text_equal(names->items[i], names->items[kept - 1]))
            names->items[kept++] = names->items[i];
    names->count = kept;
}

struct words hostlist_subtract(struct arena *arena, struct words a, struct words b)
{
    struct words rest = {0};
    hostlist_sort(&a);
    hostlist_sort(&b);
    for (size_t i = 0, j = 0; i < a.count; i++) {
        while (j < b.count && compare_names(b.items[j], a.items[i]) < 0)
            j++;
        if (j == b.count || !text_equal(a.items[i], b.items[j]))
            words_add(arena, &rest, a.items[i]);
    }
    return rest;
}

/* A name or pattern, cut around the number that this pass folds. Width 0: it has none. */
struct cut {
    const char *text;
    size_t start, width;
    size_t order;
};

/* `skip` numbers or brackets lie between the chosen number and the end. */
static struct cut cut_at(const char *text, size_t skip, enum hostlist_style style)
{
    struct cut whole = {.text = text, .start = strlen(text)};
    for (size_t end = whole.start; end;) {
        size_t start = end - 1;
        if (text[start] == ']') {
            while (text[start] != '[')
                start--;
        } else if (text_is_digit(text[start])) {
            while (start && text_is_digit(text[start - 1]))
                start--;
        } else if (style == HOSTLIST_PORTABLE) {
            break;
        } else {
            end--;
            continue;
        }
        if (skip-- == 0)
            return end - start <= DIGITS_MAX ? (struct cut){text, start, end - start, 0} : whole;
        end = start;
    }
    return whole;
}

static int compare_frames(const struct cut *a, const struct cut *b)
{
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (!a->width != !b->width)
        return a->width ? 1 : -1;
    int order = memcmp(a->text, b->text, a->start);
    return order ? order : strcmp(a->text + a->start + a->width, b->text + b->start + b->width);
}

static int compare_order(const void *left, const void *right)
{
    const struct cut *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

static int compare_cuts(const void *a, const void *b)
{
    int order = compare_frames(a, b);
    return order ? order : compare_order(a, b);
}

static char *fold_group(struct arena *arena, const struct cut *cuts, size_t count)
{
    struct text text = {.arena = arena};
    text_append(&text, cuts->text, cuts->start);
    for (size_t first = 0, last; first < count; first = last + 1) {
        uint64_t value = strtoull(cuts[first].text + cuts->start, NULL, 10);
        for (last = first; last + 1 < count; last++) {
            char next[DIGITS_MAX + 2];
            size_t width = spell_number(next, ++value, cuts[first].width);
            const struct cut *cut = &cuts[last + 1];
            if (width != cut->width || memcmp(next, cut->text + cut->start, width) != 0)
                break;
        }
        text_add(&text, first ? "," : "[");
        text_append(&text, cuts[first].text + cuts->start, cuts[first].width);
        if (last > first) {
            text_add(&text, "-");
            text_append(&text, cuts[last].text + cuts->start, cuts[last].width);
        }
    }
    text_add(&text, "]");
    text_add(&text, cuts->text + cuts->start + cuts->width);
    return text_string(&text);
}

/* Joins the items that differ only in one number. False if none has such a number. */
static bool fold_pass(struct arena *arena, struct words *items, size_t skip,
                      enum hostlist_style style)
{
    struct cut *cuts = ARENA_ARRAY(arena, struct cut, items->count);
    bool any = false, sorted = true;
    for (size_t i = 0; i < items->count; i++) {
        cuts[i] = cut_at(items->items[i], skip, style);
        cuts[i].order = i;
        any |= cuts[i].width > 0;
        sorted &= i == 0 || compare_frames(&cuts[i - 1], &cuts[i]) <= 0;
    }
    if (!sorted)
        qsort(cuts, items->count, sizeof *cuts, compare_cuts);
    size_t groups = 0;
    for (size_t first = 0, end; first < items->count; first = end) {
        for (end = first + 1; end < items->count && cuts[first].width; end++)
            if (compare_frames(&cuts[first], &cuts[end]) != 0)
                break;
        struct cut group = cuts[first];
        if (end - first > 1)
            group.text = fold_group(arena, cuts + first, end - first);
        cuts[groups++] = group;
    }
    qsort(cuts, groups, sizeof *cuts, compare_order);
    for (size_t i = 0; i < groups; i++)
        items->items[i] = (char *)cuts[i].text;
    items->count = groups;
    return any;
}

char *hostlist_fold(struct arena *arena, struct words names, enum hostlist_style style)
{
    names.items = arena_memdup(arena, names.items, names.count * sizeof *names.items);
    hostlist_sort(&names);
    size_t passes = style == HOSTLIST_PORTABLE ? 1 : HOST_BRACKETS_MAX;
    for (size_t skip = 0; skip < passes && names.count > 1; skip++)
        if (!fold_pass(arena, &names, skip, style))
            break;
    return text_join(arena, names.items, names.count, ",");
}

bool hostlist_is_name(struct arena *arena, const char *name)
{
    struct words names = strchr(name, '[') ? (struct words){0} : hostlist_names(arena, name);
    return names.count == 1 && text_equal(names.items[0], name);
}

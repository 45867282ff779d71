/* Writes a set of hosts as a short list. */
#include <stdlib.h>

#include "base/host_syntax.h"
#include "base/hostset.h"
#include "base/invariant.h"

/* A name or pattern, cut around the number that this pass folds. Width 0: it has none. */
struct cut {
    const char *text;
    size_t start, width;
    size_t order;
};

/* `skip` numbers or brackets lie between the chosen number and the end. */
static struct cut cut_at(const char *text, size_t skip)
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
        } else {
            end--;
            continue;
        }
        if (skip-- == 0)
            return end - start <= HOST_DIGITS_MAX ? (struct cut){text, start, end - start, 0}
                                                  : whole;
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
            char next[HOST_DIGITS_MAX + 2];
            size_t width = host_spell_number(next, ++value, cuts[first].width);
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
static bool fold_pass(struct arena *arena, struct words *items, size_t skip)
{
    struct cut *cuts = ARENA_ARRAY(arena, struct cut, items->count);
    bool any = false, sorted = true;
    for (size_t i = 0; i < items->count; i++) {
        cuts[i] = cut_at(items->items[i], skip);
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

static void add_number(struct text *text, uint64_t value, size_t width)
{
    char digits[HOST_DIGITS_MAX + 2];
    text_append(text, digits, host_spell_number(digits, value, width));
}

/* Whether the second goes on where the first ends, as n10 does after n9. */
static bool continues(const struct host_range *first, size_t width, const struct host_range *second)
{
    char digits[HOST_DIGITS_MAX + 2];
    return second->low == first->high + 1 &&
           host_spell_number(digits, second->low, width) == second->width;
}

/* The ranges differ only in their numbers. */
static char *write_item(struct arena *arena, const struct host_range *ranges, size_t count)
{
    if (count == 1 && ranges->low == ranges->high)
        return host_range_name(arena, ranges, ranges->low);
    struct text text = {.arena = arena};
    text_append(&text, ranges->name, ranges->start);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first;
             last + 1 < count && continues(&ranges[last], ranges[first].width, &ranges[last + 1]);)
            last++;
        text_add(&text, first ? "," : "[");
        add_number(&text, ranges[first].low, ranges[first].width);
        if (ranges[last].high > ranges[first].low) {
            text_add(&text, "-");
            add_number(&text, ranges[last].high, ranges[last].width);
        }
    }
    text_add(&text, "]");
    text_add(&text, host_range_suffix(ranges));
    return text_string(&text);
}

struct item {
    char *first_name, *text;
};

static int by_first_name(const void *a, const void *b)
{
    return host_compare_names(((const struct item *)a)->first_name,
                              ((const struct item *)b)->first_name);
}

struct words hostset_items(struct arena *arena, struct hostset set)
{
    struct item *items = NULL;
    size_t count = 0;
    bool is_sorted = true;
    for (size_t first = 0, end; first < set.count; first = end) {
        const struct host_range *range = &set.ranges[first];
        for (end = first + 1;
             end < set.count && host_range_compare_text(range, &set.ranges[end]) == 0;)
            end++;
        ARENA_PUSH(arena, items, count,
                   ((struct item){host_range_name(arena, range, range->low),
                                  write_item(arena, range, end - first)}));
        is_sorted &= count == 1 || by_first_name(&items[count - 2], &items[count - 1]) < 0;
    }
    if (!is_sorted)
        qsort(items, count, sizeof *items, by_first_name);
    struct words texts = {0};
    for (size_t i = 0; i < count; i++)
        words_add(arena, &texts, items[i].text);
    return texts;
}

char *hostset_fold(struct arena *arena, struct hostset set)
{
    struct words items = hostset_items(arena, set);
    for (size_t skip = 1; skip < HOST_BRACKETS_MAX && items.count > 1; skip++)
        if (!fold_pass(arena, &items, skip))
            break;
    return text_join(arena, items.items, items.count, ",");
}

#include "plan/counts.h"

#include <stdlib.h>

#include "base/invariant.h"

void counts_add(struct arena *arena, struct counts *counts, const char *name, uint64_t count)
{
    if (count && name[0])
        ARENA_PUSH(arena, counts->items, counts->count,
                   ((struct counted){(char *)name, (uint32_t)MIN(count, COUNT_MAX)}));
}

struct counts counts_read(struct arena *arena, const char *list)
{
    struct words items = text_split(arena, list, ",");
    struct counts counts = {0};
    for (size_t i = 0; i < items.count; i++) {
        char *colon = strrchr(items.items[i], ':');
        uint64_t count = 1;
        if (colon && text_to_number(colon + 1, UINT64_MAX, &count))
            *colon = '\0';
        else
            count = 1;
        counts_add(arena, &counts, items.items[i], count);
    }
    return counts;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct counted *)left)->name, ((const struct counted *)right)->name);
}

char *counts_write(struct arena *arena, struct counts counts)
{
    struct text text = {.arena = arena};
    uint64_t sum = 0;
    if (counts.count)
        qsort(counts.items, counts.count, sizeof *counts.items, by_name);
    for (size_t i = 0; i < counts.count; i++) {
        sum += counts.items[i].count;
        if (i + 1 < counts.count && by_name(&counts.items[i], &counts.items[i + 1]) == 0)
            continue;
        text_separate(&text, ",");
        text_addf(&text, "%s:%u", counts.items[i].name, (unsigned)MIN(sum, COUNT_MAX));
        sum = 0;
    }
    return text_string(&text);
}

uint32_t counts_of(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
        if (strncmp(at, name, length) != 0 || at[length] != ':')
            continue;
        char *end;
        uint64_t count = strtoull(at + length + 1, &end, 10);
        if (!*end || *end == ',')
            return (uint32_t)MIN(count, COUNT_MAX);
    }
    return 0;
}

bool counts_cover(struct arena *scratch, const char *list, const char *part)
{
    struct counts counts = counts_read(scratch, part);
    for (size_t i = 0; i < counts.count; i++)
        if (counts_of(list, counts.items[i].name) < counts.items[i].count)
            return false;
    return true;
}

char *counts_least(struct arena *arena, const char *a, const char *b)
{
    struct counts first = counts_read(arena, a), least = {0};
    for (size_t i = 0; i < first.count; i++)
        counts_add(arena, &least, first.items[i].name,
                   MIN(first.items[i].count, counts_of(b, first.items[i].name)));
    return counts_write(arena, least);
}

char *counts_describe(struct arena *arena, const char *list)
{
    struct counts counts = counts_read(arena, list);
    struct text text = {.arena = arena};
    for (size_t i = 0; i < counts.count; i++) {
        text_separate(&text, ", ");
        text_addf(&text, "%u %s", counts.items[i].count, counts.items[i].name);
    }
    return text_string(&text);
}

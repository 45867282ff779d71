#include "base/hostlist.h"

#include <stdlib.h>

#include "base/host_syntax.h"
#include "base/hostset.h"
#include "base/invariant.h"

static void spell(struct arena *arena, const struct host_segment *segment, char *name,
                  size_t length, struct words *names)
{
    memcpy(name + length, segment->literal, segment->length);
    length += segment->length;
    if (!segment->range_count)
        words_add(arena, names, arena_strndup(arena, name, length));
    for (size_t i = 0; i < segment->range_count; i++) {
        const struct host_numbers *range = &segment->ranges[i];
        for (uint64_t value = range->low; value <= range->high; value++)
            spell(arena, segment + 1, name,
                  length + host_spell_number(name + length, value, range->width), names);
    }
}

bool hostlist_expand(struct arena *arena, const char *list, struct words *names,
                     struct error *error)
{
    uint64_t bytes = 0;
    for (const char *at = list; host_list_has_more(&at);) {
        struct host_pattern pattern;
        char name[HOST_NAME_LENGTH_MAX + 1];
        if (!host_pattern_read(arena, &at, &pattern, error))
            return false;
        bytes += pattern.names * pattern.longest;
        if (!host_list_check_size(names->count + pattern.names, bytes, error))
            return false;
        spell(arena, pattern.segments, name, 0, names);
    }
    return true;
}

struct words hostlist_names(struct arena *arena, const char *list)
{
    struct words names = {0};
    struct error error;
    return hostlist_expand(arena, list, &names, &error) ? names : (struct words){0};
}

static int compare_name_pointers(const void *a, const void *b)
{
    return host_compare_names(*(char *const *)a, *(char *const *)b);
}

void hostlist_sort(struct words *names)
{
    size_t kept = 1;
    while (kept < names->count &&
           host_compare_names(names->items[kept - 1], names->items[kept]) < 0)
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
        while (j < b.count && host_compare_names(b.items[j], a.items[i]) < 0)
            j++;
        if (j == b.count || !text_equal(a.items[i], b.items[j]))
            words_add(arena, &rest, a.items[i]);
    }
    return rest;
}

/* Older Slurm takes brackets only at the end, so a name that goes on after its number is spelled
 * out. */
static char *fold_portably(struct arena *arena, struct words names)
{
    struct words numbered = {0}, items = {0};
    for (size_t i = 0; i < names.count; i++) {
        size_t length = strlen(names.items[i]);
        words_add(arena, length && text_is_digit(names.items[i][length - 1]) ? &numbered : &items,
                  names.items[i]);
    }
    hostlist_sort(&items);
    struct words folded = hostset_items(arena, hostset_of_names(arena, numbered));
    words_add_copies(arena, &folded, items);
    return text_join(arena, folded.items, folded.count, ",");
}

char *hostlist_fold(struct arena *arena, struct words names, enum hostlist_style style)
{
    return style == HOSTLIST_PORTABLE ? fold_portably(arena, names)
                                      : hostset_fold(arena, hostset_of_names(arena, names));
}

bool hostlist_is_name(struct arena *arena, const char *name)
{
    struct words names = strchr(name, '[') ? (struct words){0} : hostlist_names(arena, name);
    return names.count == 1 && text_equal(names.items[0], name);
}

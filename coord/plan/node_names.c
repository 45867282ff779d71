#include "plan/node_names.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/invariant.h"

/* A list with this many ranges or bytes is worth remembering. */
#define LONG_LIST_RANGES 12
#define LONG_LIST_BYTES 64
#define PARSED_LISTS 4

struct node {
    UT_hash_handle hh;
    uint32_t number;
    char name[];
};

/* Consecutive names with consecutive numbers. */
struct block {
    struct host_range range;
    uint32_t first;
};

/* The occurrences of a series mostly have the same nodes, so the last long lists are kept. */
struct conversion {
    char *list;
    nodeset *nodes;
    bool is_whole;
};

struct node_names {
    struct arena *arena;
    struct node *by_name;
    struct words by_number;
    struct block *blocks; /* by number */
    size_t block_count;
    struct block *sorted; /* by name; NULL after a new name */
    struct conversion parsed[PARSED_LISTS], folded;
    size_t parsed_count; /* ever remembered */
};

struct node_names *node_names_create(void)
{
    struct node_names *names = must_alloc(sizeof *names);
    names->arena = arena_create();
    return names;
}

static void forget(struct conversion *conversion)
{
    free(conversion->list);
    nodeset_free(conversion->nodes);
    *conversion = (struct conversion){0};
}

static void forget_parsed(struct node_names *names)
{
    for (size_t i = 0; i < PARSED_LISTS; i++)
        forget(&names->parsed[i]);
}

static void remember(struct conversion *conversion, const char *list, const nodeset *nodes,
                     bool is_whole)
{
    forget(conversion);
    *conversion = (struct conversion){must_strdup(list), nodeset_keep(nodes), is_whole};
}

void node_names_destroy(struct node_names *names)
{
    HASH_CLEAR(hh, names->by_name);
    forget_parsed(names);
    forget(&names->folded);
    free(names->sorted);
    arena_destroy(names->arena);
    free(names);
}

static struct node *find(const struct node_names *names, const char *name)
{
    struct node *node;
    HASH_FIND_STR(names->by_name, name, node);
    return node;
}

bool node_names_have(const struct node_names *names, const char *name)
{
    return find(names, name) != NULL;
}

static void add_to_blocks(struct node_names *names, const struct node *node)
{
    struct block block = {host_range_of(node->name), node->number};
    struct block *last = names->block_count ? &names->blocks[names->block_count - 1] : NULL;
    if (last && last->range.high + 1 == block.range.low &&
        host_range_compare_form(&last->range, &block.range) == 0)
        last->range.high++;
    else
        ARENA_PUSH(names->arena, names->blocks, names->block_count, block);
    free(names->sorted);
    names->sorted = NULL;
    forget_parsed(names);
}

uint32_t node_names_number(struct node_names *names, const char *name)
{
    struct node *node = find(names, name);
    if (!node) {
        size_t size = strlen(name) + 1;
        node = arena_alloc(names->arena, sizeof *node + size);
        memcpy(node->name, name, size);
        node->number = (uint32_t)names->by_number.count;
        words_add(names->arena, &names->by_number, node->name);
        HASH_ADD_STR(names->by_name, name, node);
        add_to_blocks(names, node);
    }
    return node->number;
}

const char *node_names_name(const struct node_names *names, uint32_t number)
{
    return names->by_number.items[number];
}

static int by_name(const void *a, const void *b)
{
    return host_range_compare(&((const struct block *)a)->range, &((const struct block *)b)->range);
}

/* Returns the first block by name that does not come before the range. */
static const struct block *first_block_from(struct node_names *names,
                                            const struct host_range *range)
{
    if (!names->sorted) {
        names->sorted = must_memdup(names->blocks, names->block_count * sizeof *names->blocks);
        qsort(names->sorted, names->block_count, sizeof *names->sorted, by_name);
    }
    size_t low = 0;
    for (size_t high = names->block_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (host_range_is_before(&names->sorted[middle].range, range))
            low = middle + 1;
        else
            high = middle;
    }
    return names->sorted + low;
}

static void add_range(struct node_names *names, const struct host_range *range, nodeset *nodes)
{
    for (const struct block *block = first_block_from(names, range);
         block < names->sorted + names->block_count && !host_range_is_before(range, &block->range);
         block++)
        roaring_bitmap_add_range(
            nodes, block->first + (MAX(range->low, block->range.low) - block->range.low),
            block->first + (MIN(range->high, block->range.high) - block->range.low) + 1);
}

nodeset *node_names_parse(struct arena *arena, struct node_names *names, const char *list,
                          bool *is_whole)
{
    for (const struct conversion *known = names->parsed; known < names->parsed + PARSED_LISTS;
         known++) {
        if (known->list && text_equal(list, known->list)) {
            *is_whole = known->is_whole;
            return nodeset_copy(arena, known->nodes);
        }
    }
    struct arena *scratch = arena_create();
    struct hostset hosts = hostset_parse(scratch, list);
    nodeset *nodes = nodeset_new(arena);
    for (size_t i = 0; i < hosts.count && names->block_count; i++)
        add_range(names, &hosts.ranges[i], nodes);
    *is_whole = nodeset_count(nodes) == hostset_count(hosts);
    arena_destroy(scratch);
    /* A short list may have many ranges, and one range may be written out at length. */
    if (hosts.count >= LONG_LIST_RANGES || strlen(list) >= LONG_LIST_BYTES)
        remember(&names->parsed[names->parsed_count++ % PARSED_LISTS], list, nodes, *is_whole);
    return nodes;
}

static const struct block *block_of(const struct node_names *names, uint32_t number)
{
    size_t low = 0;
    for (size_t high = names->block_count; low + 1 < high;) {
        size_t middle = (low + high) / 2;
        *(names->blocks[middle].first <= number ? &low : &high) = middle;
    }
    return &names->blocks[low];
}

char *node_names_fold(struct arena *arena, struct node_names *names, const nodeset *nodes)
{
    if (names->folded.list && roaring_bitmap_equals(nodes, names->folded.nodes))
        return arena_strdup(arena, names->folded.list);
    struct arena *scratch = arena_create();
    struct host_range *ranges = NULL;
    size_t count = 0, run_count;
    struct node_run *runs = nodeset_runs(scratch, nodes, &run_count);
    for (struct node_run *run = runs; run && run < runs + run_count; run++) {
        for (const struct block *block = block_of(names, run->first); run->count; block++) {
            struct host_range range = block->range;
            range.low += run->first - block->first;
            range.high = MIN(range.high, range.low + run->count - 1);
            uint32_t taken = (uint32_t)(range.high - range.low + 1);
            *run = (struct node_run){run->first + taken, run->count - taken};
            ARENA_PUSH(scratch, ranges, count, range);
        }
    }
    char *list = arena_strdup(arena, hostset_fold(scratch, hostset_of_ranges(ranges, count)));
    arena_destroy(scratch);
    if (count >= LONG_LIST_RANGES)
        remember(&names->folded, list, nodes, true);
    return list;
}

/* Time: a treap by start, in which every subtree knows its latest end.
 * Nodes: for each block of nodes, the set of occupants that touch it. */
#include "plan/calendar.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/invariant.h"

#define BLOCK_NODES 32

struct calendar {
    struct arena *arena; /* of the arrays, which only grow */
    struct occupant *root;
    struct occupant **by_handle;
    uint32_t *free_handles;
    nodeset **blocks; /* sets of handles */
    size_t handle_count, free_count, block_count;
};

struct calendar *calendar_create(void)
{
    struct calendar *calendar = must_alloc(sizeof *calendar);
    calendar->arena = arena_create();
    return calendar;
}

void calendar_destroy(struct calendar *calendar)
{
    if (calendar)
        arena_destroy(calendar->arena);
    free(calendar);
}

static uint64_t priority(const struct occupant *occupant)
{
    uint64_t state = occupant->handle;
    return random_next(&state);
}

static bool is_before(const struct occupant *a, const struct occupant *b)
{
    return a->start != b->start ? a->start < b->start : a->handle < b->handle;
}

enum scope {
    ALL,
    OBSTACLES
};

static int64_t end_in(const struct occupant *occupant, enum scope scope)
{
    bool obstacle = occupant->maintenance || occupant->use >= USE_JOB;
    return scope == ALL || obstacle ? occupant->end : INT64_MIN;
}

static struct occupant *refresh(struct occupant *tree)
{
    for (enum scope scope = ALL; scope <= OBSTACLES; scope++) {
        int64_t latest = end_in(tree, scope);
        if (tree->earlier)
            latest = MAX(latest, tree->earlier->latest_end[scope]);
        if (tree->later)
            latest = MAX(latest, tree->later->latest_end[scope]);
        tree->latest_end[scope] = latest;
    }
    return tree;
}

static struct occupant *merge(struct occupant *earlier, struct occupant *later)
{
    if (!earlier || !later)
        return earlier ? earlier : later;
    if (priority(earlier) > priority(later)) {
        earlier->later = merge(earlier->later, later);
        return refresh(earlier);
    }
    later->earlier = merge(earlier, later->earlier);
    return refresh(later);
}

/* Leaves the pivot itself out of both halves. */
static void split(struct occupant *tree, const struct occupant *pivot, struct occupant **earlier,
                  struct occupant **later)
{
    if (!tree || tree == pivot) {
        *earlier = tree ? tree->earlier : NULL;
        *later = tree ? tree->later : NULL;
    } else if (is_before(tree, pivot)) {
        split(tree->later, pivot, &tree->later, later);
        *earlier = refresh(tree);
    } else {
        split(tree->earlier, pivot, earlier, &tree->earlier);
        *later = refresh(tree);
    }
}

static bool next_block(roaring_uint32_iterator_t *nodes, uint32_t *block)
{
    if (!nodes->has_value)
        return false;
    *block = nodes->current_value / BLOCK_NODES;
    roaring_move_uint32_iterator_equalorlarger(nodes, (*block + 1) * BLOCK_NODES);
    return true;
}

void calendar_add(struct calendar *calendar, struct occupant *occupant)
{
    INVARIANT(occupant->start < occupant->end);
    if (calendar->free_count) {
        occupant->handle = calendar->free_handles[--calendar->free_count];
        calendar->by_handle[occupant->handle] = occupant;
    } else {
        occupant->handle = (uint32_t)calendar->handle_count;
        ARENA_PUSH(calendar->arena, calendar->by_handle, calendar->handle_count, occupant);
    }
    struct occupant *earlier, *later;
    split(calendar->root, occupant, &earlier, &later);
    occupant->earlier = occupant->later = NULL;
    calendar->root = merge(merge(earlier, refresh(occupant)), later);

    roaring_uint32_iterator_t nodes;
    roaring_init_iterator(occupant->nodes, &nodes);
    for (uint32_t block; next_block(&nodes, &block);) {
        while (calendar->block_count <= block)
            ARENA_PUSH(calendar->arena, calendar->blocks, calendar->block_count,
                       nodeset_new(calendar->arena));
        roaring_bitmap_add(calendar->blocks[block], occupant->handle);
    }
}

void calendar_remove(struct calendar *calendar, struct occupant *occupant)
{
    INVARIANT(calendar->by_handle[occupant->handle] == occupant);
    struct occupant *earlier, *later;
    split(calendar->root, occupant, &earlier, &later);
    calendar->root = merge(earlier, later);

    roaring_uint32_iterator_t nodes;
    roaring_init_iterator(occupant->nodes, &nodes);
    for (uint32_t block; next_block(&nodes, &block);)
        roaring_bitmap_remove(calendar->blocks[block], occupant->handle);
    calendar->by_handle[occupant->handle] = NULL;
    ARENA_PUSH(calendar->arena, calendar->free_handles, calendar->free_count, occupant->handle);
}

static void collect_during(struct arena *arena, struct occupant *tree, int64_t start, int64_t end,
                           enum scope scope, struct occupants *found)
{
    for (; tree && tree->latest_end[scope] > start; tree = tree->later) {
        collect_during(arena, tree->earlier, start, end, scope, found);
        if (tree->start >= end)
            return;
        if (end_in(tree, scope) > start)
            ARENA_PUSH(arena, found->items, found->count, tree);
    }
}

struct occupants calendar_during(struct arena *arena, const struct calendar *calendar,
                                 int64_t start, int64_t end)
{
    struct occupants found = {0};
    collect_during(arena, calendar->root, start, end, ALL, &found);
    return found;
}

struct occupants calendar_obstacles(struct arena *arena, const struct calendar *calendar,
                                    int64_t start, int64_t end)
{
    struct occupants found = {0};
    collect_during(arena, calendar->root, start, end, OBSTACLES, &found);
    return found;
}

/* False once the page is full. */
static bool collect_from(struct arena *arena, struct occupant *tree, int64_t start, size_t limit,
                         struct occupants *found)
{
    for (; tree; tree = tree->later) {
        if (tree->start < start)
            continue;
        if (!collect_from(arena, tree->earlier, start, limit, found))
            return false;
        if (found->count && found->count >= limit &&
            found->items[found->count - 1]->start != tree->start)
            return false;
        ARENA_PUSH(arena, found->items, found->count, tree);
    }
    return true;
}

struct occupants calendar_from(struct arena *arena, const struct calendar *calendar, int64_t start,
                               size_t limit)
{
    struct occupants found = {0};
    collect_from(arena, calendar->root, start, limit, &found);
    return found;
}

struct occupants calendar_on_nodes(struct arena *arena, const struct calendar *calendar,
                                   const nodeset *nodes)
{
    nodeset *handles = nodeset_new(arena);
    roaring_uint32_iterator_t at;
    roaring_init_iterator(nodes, &at);
    for (uint32_t block; next_block(&at, &block) && block < calendar->block_count;)
        nodeset_add_all(handles, calendar->blocks[block]);
    struct occupants found = {0};
    for (roaring_init_iterator(handles, &at); at.has_value; roaring_advance_uint32_iterator(&at)) {
        struct occupant *occupant = calendar->by_handle[at.current_value];
        if (roaring_bitmap_intersect(occupant->nodes, nodes))
            ARENA_PUSH(arena, found.items, found.count, occupant);
    }
    return found;
}

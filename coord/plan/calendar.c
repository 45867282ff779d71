/* The index by time is a treap ordered by start, in which every subtree knows its latest end.
 * Recurring occupants are in a separate set. The index by node has, for each block of nodes, the
 * set of occupants that touch it. Occupants with many nodes are in an index with larger blocks. */
#include "plan/calendar.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"
#include "base/invariant.h"
#include "base/limits.h"

#define BLOCK_NODES 32
#define WIDE_BLOCK_NODES 2048
#define NARROW_NODES_MAX 256
#define OCCURRENCES_APART_MAX 32

struct node_index {
    uint32_t block_nodes;
    nodeset **blocks; /* sets of handles */
    size_t block_count;
};

struct calendar {
    struct arena *arena; /* holds the arrays, which only grow */
    struct occupant *root;
    struct occupant **by_handle;
    uint32_t *free_handles;
    struct node_index narrow, wide;
    nodeset *recurring, *licensed; /* their handles */
    size_t handle_count, free_count;
};

struct calendar *calendar_create(void)
{
    struct calendar *calendar = must_alloc(sizeof *calendar);
    calendar->arena = arena_create();
    calendar->recurring = nodeset_new(calendar->arena);
    calendar->licensed = nodeset_new(calendar->arena);
    calendar->narrow.block_nodes = BLOCK_NODES;
    calendar->wide.block_nodes = WIDE_BLOCK_NODES;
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
    bool obstacle = occupant->maintenance || occupant->is_urgent || occupant->use >= USE_JOB;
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

static struct node_index *index_of(struct calendar *calendar, const struct occupant *occupant)
{
    return nodeset_count(occupant->nodes) > NARROW_NODES_MAX ? &calendar->wide : &calendar->narrow;
}

static bool next_block(const struct node_index *index, roaring_uint32_iterator_t *nodes,
                       uint32_t *block)
{
    if (!nodes->has_value)
        return false;
    *block = nodes->current_value / index->block_nodes;
    roaring_move_uint32_iterator_equalorlarger(nodes, (*block + 1) * index->block_nodes);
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
    if (occupant->licenses)
        roaring_bitmap_add(calendar->licensed, occupant->handle);
    if (occupant->recurrence) {
        roaring_bitmap_add(calendar->recurring, occupant->handle);
    } else {
        struct occupant *earlier, *later;
        split(calendar->root, occupant, &earlier, &later);
        occupant->earlier = occupant->later = NULL;
        calendar->root = merge(merge(earlier, refresh(occupant)), later);
    }

    struct node_index *index = index_of(calendar, occupant);
    roaring_uint32_iterator_t nodes;
    roaring_init_iterator(occupant->nodes, &nodes);
    for (uint32_t block; next_block(index, &nodes, &block);) {
        while (index->block_count <= block)
            ARENA_PUSH(calendar->arena, index->blocks, index->block_count,
                       nodeset_new(calendar->arena));
        roaring_bitmap_add(index->blocks[block], occupant->handle);
    }
}

void calendar_remove(struct calendar *calendar, struct occupant *occupant)
{
    INVARIANT(calendar->by_handle[occupant->handle] == occupant);
    if (occupant->licenses)
        roaring_bitmap_remove(calendar->licensed, occupant->handle);
    if (occupant->recurrence) {
        roaring_bitmap_remove(calendar->recurring, occupant->handle);
    } else {
        struct occupant *earlier, *later;
        split(calendar->root, occupant, &earlier, &later);
        calendar->root = merge(earlier, later);
    }

    struct node_index *index = index_of(calendar, occupant);
    roaring_uint32_iterator_t nodes;
    roaring_init_iterator(occupant->nodes, &nodes);
    for (uint32_t block; next_block(index, &nodes, &block);)
        roaring_bitmap_remove(index->blocks[block], occupant->handle);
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

static struct occupants with_handles(struct arena *arena, const struct calendar *calendar,
                                     const nodeset *handles)
{
    struct occupants found = {0};
    roaring_uint32_iterator_t at;
    for (roaring_init_iterator(handles, &at); at.has_value; roaring_advance_uint32_iterator(&at))
        ARENA_PUSH(arena, found.items, found.count, calendar->by_handle[at.current_value]);
    return found;
}

struct occupants calendar_with_licenses(struct arena *arena, const struct calendar *calendar)
{
    return with_handles(arena, calendar, calendar->licensed);
}

static struct occupant *add_occurrence(struct arena *arena, const struct occupant *whole,
                                       struct occurrence occurrence, struct occupants *found)
{
    struct occupant *copy = arena_memdup(arena, whole, sizeof *whole);
    copy->recurrence = NULL;
    copy->start = occurrence.start;
    copy->end = occurrence.end;
    ARENA_PUSH(arena, found->items, found->count, copy);
    return copy;
}

static void collect_occurrences(struct arena *arena, const struct occupant *whole, int64_t start,
                                int64_t end, enum scope scope, struct occupants *found)
{
    int64_t longest_job = recurrence_longest_job(whole->recurrence);
    if (longest_job >= 0 && end - start > longest_job) {
        add_occurrence(arena, whole, (struct occurrence){MIN(whole->start, end - 1), TIME_MAX},
                       found);
        return;
    }
    if (longest_job >= 0 && scope == OBSTACLES)
        return;
    struct occurrence at;
    struct occupant *last = NULL;
    size_t count = 0;
    for (bool more = recurrence_find(whole->recurrence, start, &at); more && at.start < end;
         more = recurrence_advance(whole->recurrence, &at)) {
        if (last && ++count >= OCCURRENCES_APART_MAX)
            last->end = at.end;
        else
            last = add_occurrence(arena, whole, at, found);
    }
}

static int in_order(const void *left, const void *right)
{
    const struct occupant *a = *(struct occupant *const *)left,
                          *b = *(struct occupant *const *)right;
    return is_before(b, a) - is_before(a, b);
}

static struct occupants during(struct arena *arena, const struct calendar *calendar, int64_t start,
                               int64_t end, enum scope scope)
{
    struct occupants found = {0}, wholes = with_handles(arena, calendar, calendar->recurring);
    collect_during(arena, calendar->root, start, end, scope, &found);
    size_t sorted = found.count;
    for (size_t i = 0; i < wholes.count; i++)
        if (end_in(wholes.items[i], scope) > start)
            collect_occurrences(arena, wholes.items[i], start, end, scope, &found);
    if (found.count > sorted)
        qsort(found.items, found.count, sizeof(struct occupant *), in_order);
    return found;
}

struct occupants calendar_during(struct arena *arena, const struct calendar *calendar,
                                 int64_t start, int64_t end)
{
    return during(arena, calendar, start, end, ALL);
}

struct occupants calendar_obstacles(struct arena *arena, const struct calendar *calendar,
                                    int64_t start, int64_t end)
{
    return during(arena, calendar, start, end, OBSTACLES);
}

static bool is_full(const struct occupants *page, size_t limit, int64_t next_start)
{
    return page->count && page->count >= limit && page->items[page->count - 1]->start != next_start;
}

/* False once the page is full, or has reached the end. */
static bool collect_from(struct arena *arena, struct occupant *tree, int64_t start, int64_t end,
                         size_t limit, struct occupants *found)
{
    for (; tree; tree = tree->later) {
        if (tree->start < start)
            continue;
        if (!collect_from(arena, tree->earlier, start, end, limit, found))
            return false;
        if (tree->start >= end || is_full(found, limit, tree->start))
            return false;
        ARENA_PUSH(arena, found->items, found->count, tree);
    }
    return true;
}

/* The next occurrence of one that recurs, keyed by its start. */
struct upcoming {
    struct heap_node node;
    const struct occupant *whole;
    struct occurrence at;
};

static struct heap find_upcoming(struct arena *arena, const struct calendar *calendar,
                                 int64_t start)
{
    struct occupants wholes = with_handles(arena, calendar, calendar->recurring);
    struct heap heap = {0};
    for (size_t i = 0; i < wholes.count; i++) {
        struct upcoming *next = ARENA_NEW(arena, struct upcoming);
        next->whole = wholes.items[i];
        bool more = recurrence_find(next->whole->recurrence, start, &next->at);
        while (more && next->at.start < start)
            more = recurrence_advance(next->whole->recurrence, &next->at);
        if (more)
            heap_set(&heap, &next->node, next->at.start);
    }
    return heap;
}

struct occupants calendar_from(struct arena *arena, const struct calendar *calendar, int64_t start,
                               int64_t end, size_t limit)
{
    struct occupants singles = {0}, found = {0};
    collect_from(arena, calendar->root, start, end, limit, &singles);
    struct heap heap = find_upcoming(arena, calendar, start);
    for (size_t taken = 0; taken < singles.count || heap.count;) {
        int64_t single = taken < singles.count ? singles.items[taken]->start : INT64_MAX;
        struct heap_node *node = heap_take(&heap, single);
        int64_t next_start = node ? node->key : single;
        if (next_start >= end || is_full(&found, limit, next_start))
            break;
        if (!node) {
            ARENA_PUSH(arena, found.items, found.count, singles.items[taken]);
            taken++;
            continue;
        }
        struct upcoming *next = CONTAINER_OF(node, struct upcoming, node);
        add_occurrence(arena, next->whole, next->at, &found);
        if (recurrence_advance(next->whole->recurrence, &next->at))
            heap_set(&heap, node, next->at.start);
    }
    heap_release(&heap);
    return found;
}

static void add_handles(const struct node_index *index, const nodeset *nodes, nodeset *handles)
{
    roaring_uint32_iterator_t at;
    roaring_init_iterator(nodes, &at);
    for (uint32_t block; next_block(index, &at, &block) && block < index->block_count;)
        nodeset_add_all(handles, index->blocks[block]);
}

struct occupants calendar_on_nodes(struct arena *arena, const struct calendar *calendar,
                                   const nodeset *nodes)
{
    nodeset *handles = nodeset_new(arena);
    roaring_uint32_iterator_t at;
    add_handles(&calendar->narrow, nodes, handles);
    add_handles(&calendar->wide, nodes, handles);
    struct occupants found = {0};
    for (roaring_init_iterator(handles, &at); at.has_value; roaring_advance_uint32_iterator(&at)) {
        struct occupant *occupant = calendar->by_handle[at.current_value];
        if (roaring_bitmap_intersect(occupant->nodes, nodes))
            ARENA_PUSH(arena, found.items, found.count, occupant);
    }
    return found;
}

const char *occupant_label(const struct occupant *occupant, bool is_private)
{
    if (is_private && occupant->use == USE_FOREIGN)
        return occupant->maintenance ? "of the scheduler's" : "another reservation";
    return is_private && occupant->use == USE_JOB ? "a job" : occupant->label;
}

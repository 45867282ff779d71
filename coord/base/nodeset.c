#include "base/nodeset.h"

#include "base/invariant.h"

void nodeset_free(nodeset *set)
{
    if (set)
        roaring_bitmap_free(set);
}

static void release(void *set)
{
    nodeset_free(set);
}

static nodeset *adopt(struct arena *arena, nodeset *set)
{
    INVARIANT(set != NULL);
    arena_defer(arena, release, set);
    return set;
}

nodeset *nodeset_new(struct arena *arena)
{
    return adopt(arena, roaring_bitmap_create());
}

nodeset *nodeset_copy(struct arena *arena, const nodeset *set)
{
    return adopt(arena, roaring_bitmap_copy(set));
}

nodeset *nodeset_and(struct arena *arena, const nodeset *a, const nodeset *b)
{
    return adopt(arena, roaring_bitmap_and(a, b));
}

nodeset *nodeset_minus(struct arena *arena, const nodeset *a, const nodeset *b)
{
    return adopt(arena, roaring_bitmap_andnot(a, b));
}

nodeset *nodeset_keep(const nodeset *set)
{
    nodeset *copy = roaring_bitmap_copy(set);
    INVARIANT(copy != NULL);
    roaring_bitmap_run_optimize(copy);
    return copy;
}

uint32_t *nodeset_members(struct arena *arena, const nodeset *set)
{
    uint32_t *members = ARENA_ARRAY(arena, uint32_t, nodeset_count(set));
    roaring_bitmap_to_uint32_array(set, members);
    return members;
}

struct node_run *nodeset_runs(struct arena *arena, const nodeset *set, size_t *count)
{
    *count = 0;
    if (nodeset_is_empty(set))
        return NULL;
    struct node_run whole = {roaring_bitmap_minimum(set), nodeset_count(set)};
    if (roaring_bitmap_maximum(set) - whole.first + 1 == whole.count) {
        *count = 1;
        return arena_memdup(arena, &whole, sizeof whole);
    }
    /* Hop between the set and its complement. */
    nodeset *gaps = adopt(arena, roaring_bitmap_flip(set, 0, roaring_bitmap_maximum(set) + 2ULL));
    roaring_uint32_iterator_t member, gap;
    roaring_init_iterator(set, &member);
    roaring_init_iterator(gaps, &gap);
    struct node_run *runs = NULL;
    do {
        roaring_move_uint32_iterator_equalorlarger(&gap, member.current_value);
        struct node_run run = {member.current_value, gap.current_value - member.current_value};
        ARENA_PUSH(arena, runs, *count, run);
    } while (roaring_move_uint32_iterator_equalorlarger(&member, gap.current_value));
    return runs;
}

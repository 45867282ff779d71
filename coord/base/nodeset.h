/* Sets of node numbers. The operations are CRoaring's; this adds arenas and runs. */
#pragma once

/* The library's inline code is not used here, and its x86 intrinsics take long to compile. */
#define DISABLE_X64
#include <roaring/roaring.h>

#include "base/arena.h"

typedef roaring_bitmap_t nodeset;

/* These results are freed with the arena. */
nodeset *nodeset_new(struct arena *arena);
nodeset *nodeset_copy(struct arena *arena, const nodeset *set);
nodeset *nodeset_and(struct arena *arena, const nodeset *a, const nodeset *b);
nodeset *nodeset_minus(struct arena *arena, const nodeset *a, const nodeset *b);

/* A compact copy that the caller frees. Free accepts NULL. */
nodeset *nodeset_keep(const nodeset *set);
void nodeset_free(nodeset *set);

static inline uint32_t nodeset_count(const nodeset *set)
{
    return (uint32_t)roaring_bitmap_get_cardinality(set);
}

static inline bool nodeset_is_empty(const nodeset *set)
{
    return roaring_bitmap_is_empty(set);
}

static inline void nodeset_add_all(nodeset *set, const nodeset *more)
{
    roaring_bitmap_or_inplace(set, more);
}

static inline void nodeset_remove_all(nodeset *set, const nodeset *less)
{
    roaring_bitmap_andnot_inplace(set, less);
}

/* The members in order; there are nodeset_count() of them. */
uint32_t *nodeset_members(struct arena *arena, const nodeset *set);

/* Consecutive numbers. */
struct node_run {
    uint32_t first, count;
};

/* In order. The cost grows with the runs, not with the members. */
struct node_run *nodeset_runs(struct arena *arena, const nodeset *set, size_t *count);

/* A priority queue of nodes inside their items: least key first, ties in order of arrival. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is in no heap. */
struct heap_node {
    int64_t key;
    uint32_t arrival;
    uint32_t place; /* 1 + its index */
};

/* Zeroed, it is empty. It owns none of its nodes. */
struct heap {
    struct heap_node **nodes;
    uint32_t count, capacity, arrivals;
};

void heap_release(struct heap *heap);

/* Adds the node, or moves it. */
void heap_set(struct heap *heap, struct heap_node *node, int64_t key);

/* Does nothing if the node is in no heap. */
void heap_remove(struct heap *heap, struct heap_node *node);

/* NULL if empty. */
static inline struct heap_node *heap_first(const struct heap *heap)
{
    return heap->count ? heap->nodes[0] : NULL;
}

/* Removes and returns the first node if its key is at most `limit`. */
struct heap_node *heap_take(struct heap *heap, int64_t limit);

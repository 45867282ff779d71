#include "base/heap.h"

#include <stdlib.h>

#include "base/invariant.h"

static bool is_before(const struct heap_node *a, const struct heap_node *b)
{
    return a->key != b->key ? a->key < b->key : (int32_t)(a->arrival - b->arrival) < 0;
}

static void put(struct heap *heap, struct heap_node *node, uint32_t index)
{
    heap->nodes[index] = node;
    node->place = index + 1;
}

static void settle(struct heap *heap, struct heap_node *node, uint32_t index)
{
    while (index && is_before(node, heap->nodes[(index - 1) / 2])) {
        put(heap, heap->nodes[(index - 1) / 2], index);
        index = (index - 1) / 2;
    }
    for (uint32_t child; (child = index * 2 + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && is_before(heap->nodes[child + 1], heap->nodes[child]))
            child++;
        if (!is_before(heap->nodes[child], node))
            break;
        put(heap, heap->nodes[child], index);
    }
    put(heap, node, index);
}

void heap_release(struct heap *heap)
{
    free(heap->nodes);
    *heap = (struct heap){0};
}

void heap_set(struct heap *heap, struct heap_node *node, int64_t key)
{
    node->key = key;
    node->arrival = heap->arrivals++;
    if (!node->place && heap->count == heap->capacity) {
        heap->capacity = MAX(16, heap->capacity * 2);
        heap->nodes = must_realloc(heap->nodes, heap->capacity * sizeof(struct heap_node *));
    }
    settle(heap, node, node->place ? node->place - 1 : heap->count++);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    if (!node->place)
        return;
    struct heap_node *last = heap->nodes[--heap->count];
    if (last != node)
        settle(heap, last, node->place - 1);
    node->place = 0;
}

struct heap_node *heap_take(struct heap *heap, int64_t limit)
{
    struct heap_node *first = heap_first(heap);
    if (!first || first->key > limit)
        return NULL;
    heap_remove(heap, first);
    return first;
}

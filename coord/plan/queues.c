#include "plan/queues.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"

struct job_size {
    uint32_t nodes;
    int64_t seconds;
};

static int64_t time_limit(const Queue *queue)
{
    return queue->max_time ? queue->max_time : TIME_FOREVER;
}

/* Higher is better. */
static int suitability(const struct open_queue *open, const struct job_size *job)
{
    const Queue *queue = open->queue;
    bool takes_size =
        job->nodes >= queue->min_nodes && (!queue->max_nodes || job->nodes <= queue->max_nodes);
    return !queue->stopped << 3 | takes_size << 2 | (job->seconds <= time_limit(queue)) << 1 |
           open->is_default;
}

static int best_first(const void *left, const void *right, void *job)
{
    const struct open_queue *a = left, *b = right;
    int64_t order = suitability(b, job) - suitability(a, job);
    order = order ? order : time_limit(b->queue) - time_limit(a->queue);
    order = order ? order : (int64_t)nodeset_count(a->nodes) - nodeset_count(b->nodes);
    return order ? (order > 0) - (order < 0) : strcmp(a->queue->name, b->queue->name);
}

static bool is_closed(const Admission *admission, const char *name)
{
    for (size_t i = 0; admission && i < admission->n_closed; i++)
        if (text_equal(admission->closed[i]->name, name))
            return true;
    return false;
}

struct queues queues_open(struct arena *arena, const struct machine *machine, const Filter *filter,
                          const Admission *admission, uint32_t nodes, int64_t seconds)
{
    struct queues queues = {0};
    if (!machine_queue_count(machine))
        return queues;
    queues.reach = nodeset_new(arena);
    nodeset *running = nodeset_new(arena);
    for (size_t i = 0; i < machine_queue_count(machine); i++) {
        struct open_queue open = {0};
        open.queue = machine_queue(machine, i, &open.nodes);
        open.is_default = text_equal(open.queue->name, machine_default_queue(machine));
        if (is_closed(admission, open.queue->name) ||
            (filter->queue[0] && !text_equal(filter->queue, open.queue->name)))
            continue;
        ARENA_PUSH(arena, queues.items, queues.count, open);
        nodeset_add_all(queues.reach, open.nodes);
        if (!open.queue->stopped)
            nodeset_add_all(running, open.nodes);
    }
    /* The built-in scheduler runs no jobs, and a node there needs no queue. */
    if (!admission && !machine_default_queue(machine)[0] &&
        !roaring_bitmap_equals(queues.reach, machine_present(machine)) && !filter->queue[0])
        return (struct queues){0};
    queues.stopped = nodeset_minus(arena, queues.reach, running);
    if (queues.count)
        qsort_r(queues.items, queues.count, sizeof *queues.items, best_first,
                &(struct job_size){nodes, seconds});
    return queues;
}

struct words queues_cover(struct arena *arena, const struct queues *queues, const nodeset *nodes,
                          struct words present)
{
    struct words names = {0};
    for (nodeset *rest = nodeset_copy(arena, nodes);;) {
        const struct open_queue *best = NULL;
        uint64_t best_score = 0;
        for (size_t i = 0; i < queues->count; i++) {
            const struct open_queue *open = &queues->items[i];
            uint64_t count = roaring_bitmap_and_cardinality(open->nodes, rest);
            uint64_t score =
                2 * count + words_have(present.items, present.count, open->queue->name);
            if (count && score > best_score) {
                best = open;
                best_score = score;
            }
        }
        if (!best)
            return names;
        words_add(arena, &names, arena_strdup(arena, best->queue->name));
        nodeset_remove_all(rest, best->nodes);
    }
}

nodeset *queues_nodes(struct arena *arena, const struct machine *machine, struct words names,
                      bool running_only)
{
    nodeset *all = nodeset_new(arena);
    for (size_t i = 0; i < machine_queue_count(machine); i++) {
        const nodeset *nodes;
        const Queue *queue = machine_queue(machine, i, &nodes);
        if (words_have(names.items, names.count, queue->name) && !(running_only && queue->stopped))
            nodeset_add_all(all, nodes);
    }
    return all;
}

uint32_t queues_largest_job(const struct machine *machine, struct words names, const nodeset *nodes)
{
    uint32_t largest = 0;
    for (size_t i = 0; i < machine_queue_count(machine); i++) {
        const nodeset *members;
        const Queue *queue = machine_queue(machine, i, &members);
        if (!words_have(names.items, names.count, queue->name))
            continue;
        uint32_t count = (uint32_t)roaring_bitmap_and_cardinality(members, nodes);
        largest = MAX(largest, queue->max_nodes ? MIN(count, queue->max_nodes) : count);
    }
    return largest < nodeset_count(nodes) ? largest : 0;
}

char *queues_explain(struct arena *arena, const struct machine *machine, const Admission *admission,
                     const nodeset *nodes)
{
    struct text text = {.arena = arena};
    nodeset *rest = nodeset_copy(arena, nodes);
    for (size_t i = 0; admission && i < admission->n_closed; i++) {
        ClosedQueue *closed = admission->closed[i];
        const nodeset *these = nodeset_and(
            arena, rest, queues_nodes(arena, machine, (struct words){&closed->name, 1}, false));
        uint32_t count = nodeset_count(these);
        if (!count)
            continue;
        text_separate(&text, "; ");
        text_addf(&text, "%u %s in queue %s: %s", count, count == 1 ? "is" : "are", closed->name,
                  closed->why);
        nodeset_remove_all(rest, these);
    }
    if (!nodeset_is_empty(rest)) {
        text_separate(&text, "; ");
        text_addf(&text, "%u %s in no queue", nodeset_count(rest),
                  nodeset_count(rest) == 1 ? "is" : "are");
    }
    return text_string(&text);
}

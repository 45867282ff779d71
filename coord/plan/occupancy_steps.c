#include "plan/occupancy_steps.h"

#include <stdlib.h>

#include "base/invariant.h"

/* A page ends early once it has gone through this many nodes, which takes some milliseconds. */
#define PAGE_WORK_MAX 2000000

/* A node counts under the first that applies. */
enum state {
    MAINTENANCE,
    RESERVED,
    FOREIGN,
    JOBS,
    DOWN,
    RESTRICTED,
    FREE,
};

/* At this moment the nodes gain or lose one cause of being in a state. */
struct edge {
    int64_t at;
    const nodeset *nodes;
    enum state state;
    int change;
};

struct sweep {
    struct arena *arena;
    const nodeset *nodes; /* those that count */
    int64_t start, until;
    struct edge *edges;
    size_t edge_count;
    int (*causes)[FREE]; /* by node */
    uint32_t totals[FREE + 1];
    size_t work;
};

static enum state state_of(const struct occupant *occupant)
{
    return occupant->maintenance           ? MAINTENANCE
           : occupant->use == USE_FOREIGN  ? FOREIGN
           : occupant->use == USE_JOB      ? JOBS
           : occupant->use == USE_SHORTAGE ? DOWN
                                           : RESERVED;
}

static void add_window(struct sweep *sweep, const nodeset *nodes, enum state state, int64_t start,
                       int64_t end)
{
    if (end <= sweep->start || start >= sweep->until)
        return;
    ARENA_PUSH(sweep->arena, sweep->edges, sweep->edge_count,
               ((struct edge){MAX(start, sweep->start), nodes, state, 1}));
    if (end < sweep->until)
        ARENA_PUSH(sweep->arena, sweep->edges, sweep->edge_count,
                   ((struct edge){end, nodes, state, -1}));
}

static void add_occupants(struct sweep *sweep, const struct view *view, struct occupants occupants)
{
    for (size_t i = 0; i < occupants.count; i++) {
        const struct occupant *occupant = occupants.items[i];
        int64_t gap = view_gap_around(view, occupant);
        if (occupant->use == USE_WANTED)
            continue;
        add_window(sweep, occupant->nodes, state_of(occupant), occupant->start, occupant->end);
        if (gap)
            add_window(sweep, occupant->nodes, RESTRICTED, occupant->start - gap,
                       occupant->end + gap);
    }
}

/* A node that is down during a maintenance counts as working after its end. */
static void add_unusable(struct sweep *sweep, const struct view *view, const nodeset *stopped)
{
    struct occupants present =
        calendar_obstacles(sweep->arena, view->calendar, view->now, view->now + 1);
    for (int64_t from = sweep->start, to; from < sweep->until; from = to) {
        to = sweep->until;
        for (size_t i = 0; i < present.count; i++)
            if (present.items[i]->maintenance && present.items[i]->end > from)
                to = MIN(to, present.items[i]->end);
        const nodeset *unusable = nodeset_minus(sweep->arena, sweep->nodes,
                                                vacancy_usable(sweep->arena, view, stopped, from));
        if (nodeset_is_empty(unusable))
            return;
        add_window(sweep, unusable, DOWN, from, to);
    }
}

static int earliest_first(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return (a->at > b->at) - (a->at < b->at);
}

static enum state first_cause(const int *causes)
{
    enum state state = MAINTENANCE;
    while (state < FREE && causes[state] <= 0)
        state++;
    return state;
}

static void cross(struct sweep *sweep, const struct edge *edge)
{
    roaring_uint32_iterator_t at;
    for (roaring_init_iterator(edge->nodes, &at); at.has_value;
         roaring_advance_uint32_iterator(&at)) {
        sweep->work++;
        if (!roaring_bitmap_contains(sweep->nodes, at.current_value))
            continue;
        int *causes = sweep->causes[at.current_value];
        sweep->totals[first_cause(causes)]--;
        causes[edge->state] += edge->change;
        sweep->totals[first_cause(causes)]++;
    }
}

static void add_step(struct sweep *sweep, Occupancy *occupancy, int64_t start)
{
    OccupancyStep *step = PB_NEW(sweep->arena, occupancy_step);
    step->start = start;
    step->maintenance = sweep->totals[MAINTENANCE];
    step->reserved = sweep->totals[RESERVED];
    step->foreign = sweep->totals[FOREIGN];
    step->jobs = sweep->totals[JOBS];
    step->down = sweep->totals[DOWN];
    step->restricted = sweep->totals[RESTRICTED];
    step->free = sweep->totals[FREE];
    PB_ADD(sweep->arena, occupancy, steps, step);
}

static void add_steps(struct sweep *sweep, Occupancy *occupancy)
{
    uint32_t before[FREE + 1];
    size_t next = 0;
    if (sweep->edge_count)
        qsort(sweep->edges, sweep->edge_count, sizeof *sweep->edges, earliest_first);
    int64_t at = sweep->start;
    do {
        memcpy(before, sweep->totals, sizeof before);
        for (; next < sweep->edge_count && sweep->edges[next].at == at; next++)
            cross(sweep, &sweep->edges[next]);
        if (at == sweep->start || memcmp(before, sweep->totals, sizeof before) != 0)
            add_step(sweep, occupancy, at);
        at = next < sweep->edge_count ? sweep->edges[next].at : sweep->until;
    } while (at < sweep->until && sweep->work < PAGE_WORK_MAX);
    occupancy->until = at;
}

Occupancy *occupancy_steps_find(struct arena *arena, const struct view *view, const char *queue,
                                int64_t start, int64_t end, size_t page)
{
    Occupancy *occupancy = PB_NEW(arena, occupancy);
    Want *want = PB_NEW(arena, want);
    want->start = start;
    want->end = start + 1;
    want->count = 1;
    want->filter->queue = pb_text(queue);
    struct vacancy vacancy = vacancy_eligible(arena, view, want);
    /* As for maintenance, so that taints do not count. */
    struct sweep sweep = {
        arena, fit_find(arena, view->machine, NULL, want->filter, KIND__MAINTENANCE).nodes, start,
        end};
    sweep.totals[FREE] = occupancy->node_count = nodeset_count(sweep.nodes);
    sweep.causes =
        arena_alloc(arena, (roaring_bitmap_maximum(sweep.nodes) + 1UL) * sizeof *sweep.causes);

    struct occupants later =
        calendar_from(arena, view->calendar, start + view->gap + 1, end + view->gap + 1, page);
    if (later.count >= page)
        sweep.until = MIN(end, later.items[later.count - 1]->start - view->gap);
    add_occupants(&sweep, view,
                  calendar_during(arena, view->calendar, start - view->gap, start + view->gap + 1));
    add_occupants(&sweep, view, later);
    add_unusable(&sweep, view, vacancy.queues.stopped);
    add_window(&sweep, nodeset_minus(arena, sweep.nodes, vacancy.eligible), RESTRICTED, start, end);
    add_steps(&sweep, occupancy);
    return occupancy;
}

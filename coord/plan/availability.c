#include "plan/availability.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "plan/license_stock.h"
#include "plan/load.h"
#include "plan/quota.h"
#include "plan/record.h"
#include "plan/shape.h"

/* A page ends early once it has gone through this many nodes, which takes some milliseconds. */
#define PAGE_WORK_MAX 8000000

/* An occupant begins or ceases to overlap the window as its start moves past `at`. */
struct edge {
    int64_t at;
    struct occupant *occupant;
    bool enters;
};

struct sweep {
    struct arena *arena;
    const struct view *view;
    const Want *want;
    int64_t until; /* the page's end; 0 if it has none */
    struct edge *edges;
    size_t edge_count;

    /* For a share or licences, what overlaps the window at the present start. */
    const struct amount *amount;
    struct occupants *sharers; /* by node */
    nodeset *eligible, *changed, *full;
    struct occupants licensees;
};

static void add_edges(struct sweep *sweep, struct occupants occupants)
{
    int64_t first = sweep->want->start, length = sweep->want->end - first;
    sweep->edges =
        arena_reserve(sweep->arena, sweep->edges, sweep->edge_count * sizeof *sweep->edges,
                      (sweep->edge_count + 2 * occupants.count) * sizeof *sweep->edges);
    for (size_t i = 0; i < occupants.count; i++) {
        occupants_prefetch(occupants, i);
        struct occupant *occupant = occupants.items[i];
        int64_t gap = view_gap_around(sweep->view, occupant);
        if (occupant->use == USE_WANTED || view_owns(sweep->view, occupant) ||
            occupant->end + gap <= first)
            continue;
        bool adds_up = (sweep->amount && occupant->amount) || nodeset_is_empty(occupant->nodes);
        int64_t start = adds_up ? load_start_of(occupant) : occupant->start;
        struct edge enter = {MAX(first, start - gap - length + 1), occupant, true};
        struct edge leave = {occupant->end + gap, occupant, false};
        if (start >= occupant->end)
            continue;
        ARENA_PUSH(sweep->arena, sweep->edges, sweep->edge_count, enter);
        /* Maintenance with no set end has one only because schedulers need it. */
        bool is_open_ended =
            occupant->maintenance && occupant->end - occupant->start >= OPEN_LENGTH;
        if (!is_open_ended && (!sweep->until || leave.at < sweep->until))
            ARENA_PUSH(sweep->arena, sweep->edges, sweep->edge_count, leave);
    }
}

static int earliest_first(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return (a->at > b->at) - (a->at < b->at);
}

/* A long window has many edges at its first start, and those need no sorting. */
static void sort_edges(struct sweep *sweep)
{
    size_t first = 0;
    for (size_t i = 0; i < sweep->edge_count; i++) {
        struct edge edge = sweep->edges[i];
        if (edge.at == sweep->want->start) {
            sweep->edges[i] = sweep->edges[first];
            sweep->edges[first++] = edge;
        }
    }
    if (first < sweep->edge_count)
        qsort(sweep->edges + first, sweep->edge_count - first, sizeof *sweep->edges,
              earliest_first);
}

/* Nodes that can make up a shard together. */
struct candidate_set {
    const nodeset *nodes;
    uint32_t
        *depth; /* for each node, how many occupants it has; one more if it is not in the set */
    uint32_t free, first, last;
};

struct candidate_sets {
    struct candidate_set *items;
    size_t count;
};

static void add_set(struct arena *arena, struct candidate_sets *sets, const nodeset *nodes)
{
    for (size_t i = 0; i < sets->count; i++)
        if (roaring_bitmap_is_subset(nodes, sets->items[i].nodes))
            return;
    if (nodeset_is_empty(nodes))
        return;
    struct candidate_set set = {
        nodes, ARENA_ARRAY(arena, uint32_t, roaring_bitmap_maximum(nodes) + 1),
        nodeset_count(nodes), roaring_bitmap_minimum(nodes), roaring_bitmap_maximum(nodes)};
    for (uint32_t node = set.first; node <= set.last; node++)
        set.depth[node] = !roaring_bitmap_contains(nodes, node);
    ARENA_PUSH(arena, sets->items, sets->count, set);
}

static struct candidate_sets candidate_sets_of(struct arena *arena, const struct view *view,
                                               const Want *want, struct vacancy vacancy)
{
    nodeset *nodes = nodeset_and(arena, vacancy.eligible,
                                 vacancy_usable(arena, view, vacancy.queues.stopped, TIME_FOREVER));
    struct candidate_sets sets = {0};
    bool is_strict = want->strictness && !want_is_named(want);
    if (is_strict && want->strictness == STRICTNESS_PLAIN)
        nodeset_remove_all(nodes, nodeset_minus(arena, vacancy.fit.special,
                                                machine_parse(arena, view->machine, want->keep)));
    for (size_t i = 0; is_strict && i < vacancy.queues.count; i++)
        add_set(arena, &sets, nodeset_and(arena, nodes, vacancy.queues.items[i].nodes));
    if (!is_strict || !vacancy.queues.reach)
        add_set(arena, &sets, nodes);
    return sets;
}

/* Returns how many nodes it went through. */
static uint32_t cross(const nodeset *nodes, bool enters, struct candidate_set *set)
{
    roaring_uint32_iterator_t at;
    uint32_t batch[256], count, total = 0;
    roaring_init_iterator(nodes, &at);
    roaring_move_uint32_iterator_equalorlarger(&at, set->first);
    while (at.has_value && at.current_value <= set->last) {
        total += count = roaring_read_uint32_iterator(&at, batch, COUNT_OF(batch));
        for (uint32_t i = 0; i < count && batch[i] <= set->last; i++) {
            if (enters)
                set->free -= set->depth[batch[i]]++ == 0;
            else
                set->free += --set->depth[batch[i]] == 0;
        }
    }
    return total;
}

static uint64_t cross_all(const nodeset *nodes, bool enters, struct candidate_sets sets)
{
    uint64_t work = 0;
    for (size_t i = 0; i < sets.count; i++)
        work += cross(nodes, enters, &sets.items[i]);
    return work;
}

static void enter_or_leave(struct arena *arena, struct occupants *present, const struct edge *edge)
{
    if (edge->enters) {
        ARENA_PUSH(arena, present->items, present->count, edge->occupant);
        return;
    }
    size_t at = 0;
    while (present->items[at] != edge->occupant)
        at++;
    present->items[at] = present->items[--present->count];
}

/* Returns how many nodes it went through. */
static uint64_t take_edge(struct sweep *sweep, const struct edge *edge, struct candidate_sets sets)
{
    const struct occupant *occupant = edge->occupant;
    if (occupant->licenses && sweep->want->licenses[0])
        enter_or_leave(sweep->arena, &sweep->licensees, edge);
    if (!sweep->amount || !occupant->amount)
        return cross_all(occupant->nodes, edge->enters, sets);
    roaring_uint32_iterator_t at;
    for (roaring_init_iterator(occupant->nodes, &at); at.has_value;
         roaring_advance_uint32_iterator(&at)) {
        if (!roaring_bitmap_contains(sweep->eligible, at.current_value))
            continue;
        enter_or_leave(sweep->arena, &sweep->sharers[at.current_value], edge);
        roaring_bitmap_add(sweep->changed, at.current_value);
    }
    return nodeset_count(occupant->nodes);
}

/* A shared node with too little left counts as having one more occupant. */
static void judge_shared_nodes(struct sweep *sweep, struct candidate_sets sets)
{
    if (!sweep->amount || nodeset_is_empty(sweep->changed))
        return;
    struct arena *scratch = arena_create();
    nodeset *full = nodeset_new(scratch);
    roaring_uint32_iterator_t at;
    for (roaring_init_iterator(sweep->changed, &at); at.has_value;
         roaring_advance_uint32_iterator(&at)) {
        const NodeGroup *group = machine_group_of(sweep->view->machine, at.current_value);
        struct amount own = amount_round_on(sweep->amount, group);
        if (load_room(scratch, group, sweep->sharers[at.current_value], &own,
                      sweep->want->is_cautious)
                .lacking)
            roaring_bitmap_add(full, at.current_value);
    }
    const nodeset *was_full = nodeset_and(scratch, sweep->full, sweep->changed);
    cross_all(was_full, false, sets);
    cross_all(full, true, sets);
    nodeset_remove_all(sweep->full, was_full);
    nodeset_add_all(sweep->full, full);
    roaring_bitmap_clear(sweep->changed);
    arena_destroy(scratch);
}

/* Assumes that all nodes are as small as the smallest. The offer for that start makes the exact
 * check. */
static uint32_t within_quota(const struct sweep *sweep, int64_t start, const nodeset *set,
                             uint32_t free)
{
    const struct view *view = sweep->view;
    const Want *want = sweep->want;
    struct arena *scratch = arena_create();
    struct allowance allowance =
        quota_allowance(scratch, view, want, start, start + want->end - want->start, false);
    struct footprint smallest = {NODE_WEIGHT, UINT32_MAX};
    for (size_t i = 0; i < machine_group_count(view->machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(view->machine, i, &members);
        if (roaring_bitmap_intersect(members, set))
            smallest = (struct footprint){
                MIN(smallest.weight, amount_weight_on(sweep->amount, group)),
                MIN(smallest.cpus, MAX(amount_cpus_on(sweep->amount, group), 1))};
    }
    arena_destroy(scratch);
    return (uint32_t)MIN(free,
                         MIN(allowance.weight / smallest.weight, allowance.cpus / smallest.cpus));
}

static uint32_t most_free(const struct sweep *sweep, struct candidate_sets sets, int64_t start)
{
    const Want *want = sweep->want;
    uint32_t most = 0;
    for (size_t i = 0; i < sets.count; i++) {
        const struct candidate_set *set = &sets.items[i];
        uint32_t free = want_is_named(want) ? set->free : MIN(set->free, want->count);
        if (free > most && quota_applies(sweep->view, want))
            free = within_quota(sweep, start, set->nodes, free);
        most = MAX(most, free);
    }
    return most;
}

static void note_step(const struct sweep *sweep, int64_t at, uint32_t free,
                      Availability *availability)
{
    struct arena *arena = sweep->arena;
    size_t count = availability->n_free;
    char *licenses = sweep->want->licenses[0]
                         ? license_stock_beside(arena, sweep->view, sweep->want, sweep->licensees)
                         : NULL;
    if (count && availability->free[count - 1] == free &&
        (!licenses || text_equal(availability->licenses[count - 1], licenses)))
        return;
    PB_ADD(arena, availability, starts, at);
    PB_ADD(arena, availability, free, free);
    if (licenses)
        PB_ADD(arena, availability, licenses, licenses);
}

static struct sweep sweep_for(struct arena *arena, const struct view *view, const Want *want,
                              const struct vacancy *vacancy)
{
    struct sweep sweep = {arena, view, want, .amount = vacancy->amount};
    if (!sweep.amount)
        return sweep;
    sweep.eligible = vacancy->eligible;
    sweep.sharers =
        ARENA_ARRAY(arena, struct occupants, roaring_bitmap_maximum(sweep.eligible) + 1);
    sweep.changed = nodeset_new(arena);
    sweep.full = nodeset_new(arena);
    return sweep;
}

Availability *availability_find(struct arena *arena, const struct view *view, const Want *want,
                                int64_t before, size_t page)
{
    Availability *availability = PB_NEW(arena, availability);
    struct vacancy vacancy = vacancy_eligible(arena, view, want);
    struct sweep sweep = sweep_for(arena, view, want, &vacancy);
    int64_t reach = want->end + view->gap;
    availability->until = sweep.until = before > want->start && before < TIME_MAX ? before : 0;
    struct occupants ahead =
        calendar_from(arena, view->calendar, reach,
                      sweep.until ? sweep.until + (reach - want->start) : INT64_MAX, page);
    if (ahead.count && ahead.count >= page)
        availability->until = sweep.until =
            ahead.items[ahead.count - 1]->start + 1 - (reach - want->start) + 1;
    add_edges(&sweep, calendar_during(arena, view->calendar, want->start - view->gap, reach));
    add_edges(&sweep, ahead);
    sort_edges(&sweep);

    struct candidate_sets sets = candidate_sets_of(arena, view, want, vacancy);
    availability->out_of_reach = want->count;
    for (size_t i = 0; i < sets.count; i++)
        availability->out_of_reach =
            MIN(availability->out_of_reach, want->count - MIN(want->count, sets.items[i].free));
    size_t next = 0;
    uint64_t work = 0;
    for (int64_t at = want->start;
         at < TIME_MAX && (!availability->until || at < availability->until);) {
        for (; next < sweep.edge_count && sweep.edges[next].at == at; next++)
            work += take_edge(&sweep, &sweep.edges[next], sets);
        size_t taken = arena_taken();
        judge_shared_nodes(&sweep, sets);
        note_step(&sweep, at, most_free(&sweep, sets, at), availability);
        work += arena_taken() - taken; /* The cost of these shows in the memory that they use. */
        at = next < sweep.edge_count ? sweep.edges[next].at : TIME_MAX;
        if (work > PAGE_WORK_MAX && at < (availability->until ? availability->until : TIME_MAX))
            availability->until = at;
    }
    return availability;
}

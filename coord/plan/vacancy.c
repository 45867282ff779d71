#include "plan/vacancy.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "plan/quota.h"

#define BLOCKERS_NAMED_MAX 3

static int64_t gap_around(const struct view *view, const struct occupant *occupant)
{
    return occupant->use == USE_JOB || occupant->use == USE_SHORTAGE || occupant->maintenance
               ? 0
               : view->gap;
}

static bool overlaps(const struct view *view, const struct occupant *occupant, int64_t start,
                     int64_t end)
{
    int64_t gap = gap_around(view, occupant);
    return start < end && occupant->start - gap < end && occupant->end + gap > start;
}

static bool is_own(const struct view *view, const struct occupant *occupant)
{
    return view->id[0] && text_equal(occupant->holder, view->id);
}

static bool stands_in_way(const struct view *view, const struct occupant *occupant)
{
    if (occupant->use == USE_WANTED)
        return view->yields_to && view->yields_to(occupant, view->context);
    return !is_own(view, occupant);
}

static nodeset *eligible_nodes(struct arena *arena, const struct view *view, const Want *want,
                               const struct fit *fit)
{
    nodeset *nodes = nodeset_copy(arena, fit->nodes);
    /* NoSchedule keeps reservations off, and lets those stay that are there. */
    if (!nodeset_is_empty(fit->shunned))
        nodeset_add_all(nodes, nodeset_and(arena, fit->shunned,
                                           machine_parse(arena, view->machine, want->keep)));
    if (!want->whole && want_is_named(want))
        roaring_bitmap_and_inplace(nodes, machine_parse(arena, view->machine, want->hosts));
    if (want->avoid[0])
        nodeset_remove_all(nodes, machine_parse(arena, view->machine, want->avoid));
    return nodes;
}

/* The part of the wanted window that the slot's committed claim covers already. */
struct cover {
    int64_t start, end;
    const nodeset *nodes;
};

static struct cover find_own(const struct view *view, const Want *want, struct occupants around,
                             nodeset *running)
{
    struct cover cover = {want->end, want->end, NULL};
    for (size_t i = 0; i < around.count; i++) {
        const struct occupant *own = around.items[i];
        if (!is_own(view, own) || own->slot != want->slot)
            continue;
        if (own->use == USE_JOB)
            nodeset_add_all(running, own->nodes);
        else if (own->use == USE_COMMITTED && own->start < want->end && own->end > want->start)
            cover = (struct cover){own->start, own->end, own->nodes};
    }
    return cover;
}

struct vacancy vacancy_find(struct arena *arena, const struct view *view, const Want *want)
{
    struct fit fit = fit_find(arena, view->machine, view->policy, want->filter,
                              want->adopts[0] ? KIND__JOB : view->kind);
    struct vacancy vacancy = {.eligible = eligible_nodes(arena, view, want, &fit),
                              .fit = fit,
                              .undecided = nodeset_new(arena),
                              .pinned = nodeset_new(arena)};
    nodeset *keep = machine_parse(arena, view->machine, want->adopts[0] ? want->hosts : want->keep);
    vacancy.free = nodeset_copy(arena, vacancy.eligible);
    if (view->kind == KIND__MAINTENANCE) {
        vacancy.sound = vacancy.keepable = nodeset_and(arena, keep, vacancy.free);
        return vacancy;
    }
    struct occupants around =
        calendar_during(arena, view->calendar, want->start - view->gap, want->end + view->gap);
    struct cover cover = find_own(view, want, around, vacancy.pinned);
    roaring_bitmap_and_inplace(vacancy.pinned, keep);

    /* Nodes that must stay do so even if they are down, or under maintenance that came later. */
    nodeset *fast = nodeset_and(arena, want->keep_all ? keep : vacancy.pinned, vacancy.eligible);
    const nodeset *own = cover.nodes ? nodeset_and(arena, keep, cover.nodes) : nodeset_new(arena);
    const nodeset *own_fast = nodeset_and(arena, own, fast);
    roaring_bitmap_and_inplace(vacancy.free, machine_usable(view->machine));
    nodeset_add_all(vacancy.free, fast);
    for (size_t i = 0; i < around.count; i++) {
        struct occupant *other = around.items[i];
        const nodeset *taken = other->nodes;
        bool is_adopted = want->adopts[0] && text_equal(text_or_empty(other->native), want->adopts);
        if (is_adopted || !stands_in_way(view, other) ||
            !overlaps(view, other, want->start, want->end))
            continue;
        if (other->use == USE_JOB && view->kind == KIND__JOB)
            taken = nodeset_minus(arena, taken, want->job[0] ? vacancy.eligible : keep);
        /* What is not decided yet takes nothing that the slot has already. */
        bool is_undecided = other->use == USE_HELD || other->use == USE_WANTED;
        const nodeset *covered = is_undecided ? own : own_fast;
        if (!nodeset_is_empty(covered) && !overlaps(view, other, want->start, cover.start) &&
            !overlaps(view, other, cover.end, want->end))
            taken = nodeset_minus(arena, taken, covered);
        if (is_undecided) {
            nodeset_add_all(vacancy.undecided, taken);
        } else if (roaring_bitmap_intersect(taken, vacancy.eligible)) {
            nodeset_remove_all(vacancy.free, taken);
            ARENA_PUSH(arena, vacancy.blockers.items, vacancy.blockers.count, other);
        }
    }
    roaring_bitmap_and_inplace(vacancy.undecided, vacancy.free);
    nodeset_remove_all(vacancy.free, vacancy.undecided);
    vacancy.keepable = nodeset_and(arena, keep, vacancy.free);
    vacancy.sound =
        nodeset_minus(arena, vacancy.keepable, machine_parse(arena, view->machine, want->impaired));
    quota_limit(arena, view, want, &vacancy);
    return vacancy;
}

static char *time_within(struct arena *arena, int64_t moment, const Want *want)
{
    char *text = moment_short(arena, moment);
    return moment / DAY == want->start / DAY ? strchr(text, ' ') + 1 : text;
}

char *vacancy_explain(struct arena *arena, const struct view *view, const Want *want,
                      const struct vacancy *vacancy)
{
    struct text text = {.arena = arena};
    text_add(&text, vacancy->quota ? vacancy->quota : "");
    for (size_t i = 0; i < MIN(vacancy->blockers.count, BLOCKERS_NAMED_MAX); i++) {
        const struct occupant *blocker = vacancy->blockers.items[i];
        const nodeset *nodes = nodeset_and(arena, blocker->nodes, vacancy->eligible);
        text_separate(&text, "; ");
        text_addf(&text, "%s%s %s ", blocker->maintenance ? "maintenance " : "", blocker->label,
                  blocker->use == USE_SHORTAGE ? "for" : "has");
        if (want_is_named(want))
            text_add(&text, text_shorten(arena, machine_fold(arena, view->machine, nodes), 80));
        else
            text_addf(&text, "%u", nodeset_count(nodes));
        if (blocker->start > want->start)
            text_addf(&text, " from %s", time_within(arena, blocker->start, want));
        if (blocker->end < TIME_MAX)
            text_addf(&text, " until %s", time_within(arena, blocker->end, want));
    }
    if (vacancy->blockers.count > BLOCKERS_NAMED_MAX)
        text_addf(&text, "; %zu more", vacancy->blockers.count - BLOCKERS_NAMED_MAX);
    char *unusable = machine_explain(arena, view->machine,
                                     nodeset_minus(arena, vacancy->eligible, vacancy->free));
    if (unusable[0]) {
        text_separate(&text, "; ");
        text_add(&text, unusable);
    }
    return text_string(&text);
}

static void take(nodeset *picked, struct run *run, uint32_t *missing, bool from_end)
{
    uint32_t count = MIN(run->count, *missing);
    uint32_t first = from_end ? run->first + run->count - count : run->first;
    roaring_bitmap_add_range(picked, first, (uint64_t)first + count);
    run->first += from_end ? 0 : count;
    run->count -= count;
    *missing -= count;
}

static int longest_first(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->first < b->first ? -1 : 1;
}

static void pick_from(struct arena *arena, nodeset *picked, const nodeset *source, uint32_t count)
{
    uint32_t missing = count - nodeset_count(picked);
    size_t run_count = 0;
    struct run *runs =
        missing ? nodeset_runs(arena, nodeset_minus(arena, source, picked), &run_count) : NULL;
    if (!runs)
        return;
    for (size_t i = 0; i < run_count && missing && missing < count; i++) {
        if (runs[i].first && roaring_bitmap_contains(picked, runs[i].first - 1))
            take(picked, &runs[i], &missing, false);
        else if (roaring_bitmap_contains(picked, runs[i].first + runs[i].count))
            take(picked, &runs[i], &missing, true);
    }
    qsort(runs, run_count, sizeof *runs, longest_first);
    for (size_t i = 0; i < run_count && missing; i++) {
        size_t best = i;
        for (size_t k = i + 1; k < run_count && runs[k].count >= missing; k++)
            if (runs[k].count < runs[best].count)
                best = k;
        take(picked, &runs[best], &missing, false);
    }
}

nodeset *vacancy_pick(struct arena *arena, const struct vacancy *vacancy, const nodeset *free,
                      uint32_t count)
{
    nodeset *picked = nodeset_new(arena);
    pick_from(arena, picked, nodeset_and(arena, vacancy->pinned, free), count);
    pick_from(arena, picked, nodeset_and(arena, vacancy->sound, free), count);
    pick_from(arena, picked, nodeset_and(arena, vacancy->keepable, free), count);
    for (size_t i = 0; i + 1 < vacancy->fit.tier_count; i++)
        pick_from(arena, picked, nodeset_and(arena, vacancy->fit.tiers[i].nodes, free), count);
    pick_from(arena, picked, free, count);
    INVARIANT(nodeset_count(picked) == count);
    return picked;
}

/* An occupant begins or ceases to overlap the window as its start moves past `at`. */
struct edge {
    int64_t at;
    const struct occupant *occupant;
    bool enters;
};

struct sweep {
    struct arena *arena;
    const struct view *view;
    const Want *want;
    struct edge *edges;
    size_t edge_count;
};

static void add_edges(struct sweep *sweep, struct occupants occupants)
{
    int64_t first = sweep->want->start, length = sweep->want->end - first;
    for (size_t i = 0; i < occupants.count; i++) {
        const struct occupant *occupant = occupants.items[i];
        int64_t gap = gap_around(sweep->view, occupant);
        if (occupant->use == USE_WANTED || is_own(sweep->view, occupant) ||
            occupant->end + gap <= first)
            continue;
        struct edge enter = {MAX(first, occupant->start - gap - length + 1), occupant, true};
        struct edge leave = {occupant->end + gap, occupant, false};
        ARENA_PUSH(sweep->arena, sweep->edges, sweep->edge_count, enter);
        ARENA_PUSH(sweep->arena, sweep->edges, sweep->edge_count, leave);
    }
}

static int earliest_first(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return (a->at > b->at) - (a->at < b->at);
}

/* `depth` counts the occupants on each node. Returns the new number of free nodes. */
static uint32_t cross(const struct edge *edge, const nodeset *pool, uint32_t *depth, uint32_t free)
{
    nodeset *nodes = roaring_bitmap_and(edge->occupant->nodes, pool);
    roaring_uint32_iterator_t at;
    uint32_t batch[256], count;
    roaring_init_iterator(nodes, &at);
    while ((count = roaring_read_uint32_iterator(&at, batch, COUNT_OF(batch)))) {
        for (uint32_t i = 0; i < count; i++) {
            if (edge->enters)
                free -= depth[batch[i]]++ == 0;
            else
                free += --depth[batch[i]] == 0;
        }
    }
    nodeset_free(nodes);
    return free;
}

/* Counts each node as one of the smallest: the offer for that start has the last word. */
static uint32_t within_quota(const struct view *view, const Want *want, int64_t start,
                             const nodeset *pool, uint32_t free)
{
    struct arena *scratch = arena_create();
    struct allowance allowance =
        quota_allowance(scratch, view, want, start, start + want->end - want->start, false);
    uint32_t smallest = UINT32_MAX;
    for (size_t i = 0; i < machine_group_count(view->machine); i++) {
        const nodeset *members;
        uint32_t cpus = machine_group(view->machine, i, &members)->cpus;
        if (roaring_bitmap_intersect(members, pool))
            smallest = MIN(smallest, MAX(cpus, 1));
    }
    arena_destroy(scratch);
    return (uint32_t)MIN(free, MIN(allowance.nodes, allowance.cpus / smallest));
}

Outlook *vacancy_outlook(struct arena *arena, const struct view *view, const Want *want,
                         size_t page)
{
    Outlook *outlook = PB_NEW(arena, outlook);
    struct sweep sweep = {.arena = arena, .view = view, .want = want};
    int64_t reach = want->end + view->gap;
    struct occupants ahead = calendar_from(arena, view->calendar, reach, page);
    add_edges(&sweep, calendar_during(arena, view->calendar, want->start - view->gap, reach));
    add_edges(&sweep, ahead);
    if (ahead.count && ahead.count >= page)
        outlook->until = ahead.items[ahead.count - 1]->start + 1 - (reach - want->start) + 1;
    if (sweep.edge_count)
        qsort(sweep.edges, sweep.edge_count, sizeof *sweep.edges, earliest_first);

    struct fit fit = fit_find(arena, view->machine, view->policy, want->filter, view->kind);
    nodeset *pool = eligible_nodes(arena, view, want, &fit);
    roaring_bitmap_and_inplace(pool, machine_usable(view->machine));
    uint32_t free = nodeset_count(pool);
    uint32_t *depth = ARENA_ARRAY(arena, uint32_t, free ? roaring_bitmap_maximum(pool) + 1 : 1);
    size_t next = 0;
    for (int64_t at = want->start; at < TIME_MAX && (!outlook->until || at < outlook->until);) {
        while (next < sweep.edge_count && sweep.edges[next].at == at)
            free = cross(&sweep.edges[next++], pool, depth, free);
        uint32_t shown = want_is_named(want) ? free : MIN(free, want->count);
        if (shown && quota_applies(view, want))
            shown = within_quota(view, want, at, pool, shown);
        if (!outlook->n_free || outlook->free[outlook->n_free - 1] != shown) {
            PB_ADD(arena, outlook, starts, at);
            PB_ADD(arena, outlook, free, shown);
        }
        at = next < sweep.edge_count ? sweep.edges[next].at : TIME_MAX;
    }
    return outlook;
}

#include "plan/vacancy.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "plan/quota.h"

#define BLOCKERS_NAMED_MAX 3

int64_t view_gap_around(const struct view *view, const struct occupant *occupant)
{
    return occupant->use == USE_JOB || occupant->use == USE_SHORTAGE || occupant->maintenance
               ? 0
               : view->gap;
}

static bool overlaps(const struct view *view, const struct occupant *occupant, int64_t start,
                     int64_t end)
{
    int64_t gap = view_gap_around(view, occupant);
    return start < end && occupant->start - gap < end && occupant->end + gap > start;
}

bool view_owns(const struct view *view, const struct occupant *occupant)
{
    return view->id[0] && text_equal(occupant->holder, view->id);
}

static bool is_blocking(const struct view *view, const struct occupant *occupant)
{
    if (occupant->use == USE_WANTED)
        return view->yields_to && view->yields_to(occupant, view->context);
    return !view_owns(view, occupant);
}

struct vacancy vacancy_eligible(struct arena *arena, const struct view *view, const Want *want)
{
    Kind kind = want->adopts[0] ? KIND__JOB : view->kind;
    struct vacancy vacancy = {.fit =
                                  fit_find(arena, view->machine, view->policy, want->filter, kind)};
    const struct fit *fit = &vacancy.fit;
    nodeset *nodes = vacancy.eligible = nodeset_copy(arena, fit->nodes);
    /* NoSchedule keeps new reservations off a node, but lets existing ones stay. */
    if (!nodeset_is_empty(fit->no_schedule))
        nodeset_add_all(nodes, nodeset_and(arena, fit->no_schedule,
                                           machine_parse(arena, view->machine, want->keep)));
    if (!want->whole && want_is_named(want))
        roaring_bitmap_and_inplace(nodes, machine_parse(arena, view->machine, want->hosts));
    if (want->avoid[0])
        nodeset_remove_all(nodes, machine_parse(arena, view->machine, want->avoid));
    if (kind == KIND__MAINTENANCE)
        return vacancy;

    vacancy.queues = queues_open(arena, view->machine, want->filter, view->admission, want->count,
                                 want->end - want->start);
    if (vacancy.queues.reach && view->admission && !view->admission->privileged &&
        kind != KIND__JOB) {
        vacancy.unreached = nodeset_minus(arena, nodes, vacancy.queues.reach);
        nodeset_remove_all(nodes, vacancy.unreached);
    }
    return vacancy;
}

nodeset *vacancy_usable(struct arena *arena, const struct view *view, const nodeset *stopped,
                        int64_t start)
{
    nodeset *usable = nodeset_copy(arena, machine_usable(view->machine));
    if (stopped)
        nodeset_remove_all(usable, stopped);
    if (start <= view->now || roaring_bitmap_equals(usable, machine_present(view->machine)))
        return usable;
    struct occupants present = calendar_obstacles(arena, view->calendar, view->now, view->now + 1);
    for (size_t i = 0; i < present.count; i++) {
        const struct occupant *other = present.items[i];
        if (other->maintenance && other->use != USE_HELD && other->end <= start)
            nodeset_add_all(usable,
                            nodeset_and(arena, other->nodes, machine_present(view->machine)));
    }
    return usable;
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
        if (!view_owns(view, own) || own->slot != want->slot)
            continue;
        if (own->use == USE_JOB)
            nodeset_add_all(running, own->nodes);
        else if (own->use == USE_COMMITTED && own->start < want->end && own->end > want->start)
            cover = (struct cover){own->start, own->end, own->nodes};
    }
    return cover;
}

/* Returns what may be in the want's way. If maintenance has all its nodes, the other claims make no
 * difference, and there may be very many of them. */
static struct occupants find_around(struct arena *arena, const struct view *view, const Want *want,
                                    const nodeset *eligible)
{
    int64_t start = want->start - view->gap, end = want->end + view->gap;
    if (want->keep_all || view->has_jobs)
        return calendar_during(arena, view->calendar, start, end);
    struct occupants obstacles = calendar_obstacles(arena, view->calendar, start, end);
    const nodeset *left = eligible;
    for (size_t i = 0; i < obstacles.count; i++) {
        const struct occupant *other = obstacles.items[i];
        if (other->maintenance && other->use == USE_COMMITTED &&
            overlaps(view, other, want->start, want->end))
            left = nodeset_minus(arena, left, other->nodes);
    }
    return nodeset_is_empty(left) ? obstacles : calendar_during(arena, view->calendar, start, end);
}

struct vacancy vacancy_find(struct arena *arena, const struct view *view, const Want *want)
{
    struct vacancy vacancy = vacancy_eligible(arena, view, want);
    vacancy.working = machine_usable(view->machine);
    vacancy.undecided = nodeset_new(arena);
    vacancy.pinned = nodeset_new(arena);
    nodeset *keep = machine_parse(arena, view->machine, want->adopts[0] ? want->hosts : want->keep);
    vacancy.free = nodeset_copy(arena, vacancy.eligible);
    if (view->kind == KIND__MAINTENANCE) {
        vacancy.sound = vacancy.keepable = nodeset_and(arena, keep, vacancy.free);
        return vacancy;
    }
    struct occupants around = find_around(arena, view, want, vacancy.eligible);
    struct cover cover = find_own(view, want, around, vacancy.pinned);
    roaring_bitmap_and_inplace(vacancy.pinned, keep);

    /* Nodes that must stay do so even if they are down, or under maintenance that came later. */
    nodeset *must_stay =
        nodeset_and(arena, want->keep_all ? keep : vacancy.pinned, vacancy.eligible);
    const nodeset *own = cover.nodes ? nodeset_and(arena, keep, cover.nodes) : nodeset_new(arena);
    const nodeset *own_must_stay = nodeset_and(arena, own, must_stay);
    roaring_bitmap_and_inplace(vacancy.free,
                               vacancy_usable(arena, view, vacancy.queues.stopped, want->start));
    nodeset_add_all(vacancy.free, must_stay);
    for (size_t i = 0; i < around.count; i++) {
        occupants_prefetch(around, i);
        struct occupant *other = around.items[i];
        const nodeset *taken = other->nodes;
        const char *own_native = want->adopts[0] ? want->adopts : want->native;
        bool is_adopted = own_native[0] && text_equal(text_or_empty(other->native), own_native);
        if (is_adopted || !is_blocking(view, other) ||
            !overlaps(view, other, want->start, want->end))
            continue;
        if (other->use == USE_JOB && view->kind == KIND__JOB)
            taken = nodeset_minus(arena, taken, want->job[0] ? vacancy.eligible : keep);
        /* An undecided claim cannot take nodes that the slot already has. */
        bool is_undecided = other->use == USE_HELD || other->use == USE_WANTED;
        const nodeset *covered = is_undecided ? own : own_must_stay;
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
        text_addf(&text, "%s%s %s ", blocker->maintenance ? "maintenance " : "",
                  occupant_label(blocker, view->hides_others),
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
    const nodeset *missing = nodeset_minus(arena, vacancy->eligible, vacancy->free);
    const char *unusable = view->hides_nodes ? "" : machine_explain(arena, view->machine, missing);
    if (unusable[0]) {
        text_separate(&text, "; ");
        text_add(&text, unusable);
    }
    uint64_t stopped = vacancy->queues.stopped
                           ? roaring_bitmap_and_cardinality(vacancy->queues.stopped, missing)
                           : 0;
    if (stopped) {
        text_separate(&text, "; ");
        text_addf(&text, "%u in a queue that is not up", (unsigned)stopped);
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
    for (size_t i = 0; i < vacancy->fit.tier_count && nodeset_count(picked) < count; i++) {
        const nodeset *tier = nodeset_and(arena, vacancy->fit.tiers[i].nodes, free);
        pick_from(arena, picked, nodeset_and(arena, tier, vacancy->working), count);
        pick_from(arena, picked, tier, count);
    }
    pick_from(arena, picked, free, count);
    INVARIANT(nodeset_count(picked) == count);
    return picked;
}

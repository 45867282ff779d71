#include "plan/vacancy.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "plan/quota.h"
#include "plan/record.h"
#include "plan/sharing.h"

#define BLOCKERS_NAMED_MAX 3

int64_t view_gap_around(const struct view *view, const struct occupant *occupant)
{
    return occupant->use == USE_JOB || occupant->use == USE_SHORTAGE || occupant->maintenance
               ? 0
               : view->gap;
}

bool view_overlaps(const struct view *view, const struct occupant *occupant, int64_t start,
                   int64_t end)
{
    int64_t gap = view_gap_around(view, occupant);
    return start < end && occupant->start - gap < end && occupant->end + gap > start;
}

bool view_owns(const struct view *view, const struct occupant *occupant)
{
    return view->id[0] && text_equal(occupant->holder, view->id);
}

nodeset *view_busy_nodes(struct arena *arena, const struct view *view, uint32_t slot)
{
    nodeset *busy = nodeset_new(arena);
    struct occupants present = calendar_obstacles(arena, view->calendar, view->now, view->now + 1);
    for (size_t i = 0; i < present.count; i++)
        if (present.items[i]->job && present.items[i]->slot == slot &&
            view_owns(view, present.items[i]))
            nodeset_add_all(busy, present.items[i]->nodes);
    return busy;
}

bool view_is_blocked_by(const struct view *view, const Want *want, const struct occupant *occupant)
{
    const char *own_native = want->adopts[0] ? want->adopts : want->native;
    if ((own_native[0] && text_equal(text_or_empty(occupant->native), own_native)) ||
        !view_overlaps(view, occupant, want->start, want->end))
        return false;
    if (occupant->use == USE_WANTED)
        return view->yields_to && view->yields_to(occupant, view->context);
    return !view_owns(view, occupant);
}

bool cover_contains(const struct cover *cover, const struct view *view, const Want *want,
                    const struct occupant *occupant)
{
    return !view_overlaps(view, occupant, want->start, cover->start) &&
           !view_overlaps(view, occupant, cover->end, want->end);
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
    if (want_has_no_nodes(want) ||
        (want_is_urgent(want) && machine_unsupported(view->machine)->urgency[0]))
        roaring_bitmap_clear(nodes);
    if (kind == KIND__MAINTENANCE)
        return vacancy;

    vacancy.amount = amount_read(arena, want->filter->amount);
    if (want->is_cautious)
        vacancy.amount = amount_round(arena, vacancy.amount, view->machine, nodes);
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

static struct cover find_own(const struct view *view, const Want *want, struct occupants around,
                             struct vacancy *vacancy)
{
    struct cover cover = {want->end, want->end, NULL};
    for (size_t i = 0; i < around.count; i++) {
        const struct occupant *own = around.items[i];
        if (!view_owns(view, own) || own->slot != want->slot)
            continue;
        if (own->use == USE_JOB)
            nodeset_add_all(vacancy->pinned, own->nodes);
        else if (own->use == USE_COMMITTED && own->start < want->end && own->end > want->start &&
                 amount_covers(own->amount, vacancy->amount))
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
    if (want->keep_all || view->has_jobs || want_is_urgent(want))
        return calendar_during(arena, view->calendar, start, end);
    struct occupants obstacles = calendar_obstacles(arena, view->calendar, start, end);
    const nodeset *left = eligible;
    for (size_t i = 0; i < obstacles.count; i++) {
        const struct occupant *other = obstacles.items[i];
        if (other->maintenance && other->use == USE_COMMITTED &&
            view_overlaps(view, other, want->start, want->end))
            left = nodeset_minus(arena, left, other->nodes);
    }
    return nodeset_is_empty(left) ? obstacles : calendar_during(arena, view->calendar, start, end);
}

/* One pass over the occupants that are in a want's way. */
struct survey {
    struct arena *arena;
    const struct view *view;
    const Want *want;
    struct vacancy *vacancy;
    struct tenure tenure;
    struct occupants sharers, displaceable;
};

static bool is_displaceable(const Want *want, const struct occupant *other)
{
    return other->use == USE_JOB ? want->over_jobs
                                 : want->over_reservations && other->use == USE_COMMITTED &&
                                       !other->maintenance && !other->is_urgent;
}

static void take_from_free(struct survey *survey, struct occupant *other)
{
    struct arena *arena = survey->arena;
    struct vacancy *vacancy = survey->vacancy;
    const Want *want = survey->want;
    const nodeset *taken = other->nodes;
    if (other->use == USE_JOB && survey->view->kind == KIND__JOB)
        taken = nodeset_minus(arena, taken, want->job[0] ? vacancy->eligible : survey->tenure.keep);
    /* An undecided claim cannot take nodes that the slot already has. */
    bool is_undecided = occupant_is_undecided(other);
    const nodeset *covered = is_undecided ? survey->tenure.own : survey->tenure.must_stay;
    if (!nodeset_is_empty(covered) &&
        cover_contains(&survey->tenure.cover, survey->view, want, other))
        taken = nodeset_minus(arena, taken, covered);
    if (is_undecided) {
        nodeset_add_all(vacancy->undecided, taken);
    } else if (roaring_bitmap_intersect(taken, vacancy->eligible)) {
        nodeset_remove_all(vacancy->free, taken);
        ARENA_PUSH(arena, vacancy->blockers.items, vacancy->blockers.count, other);
    }
}

/* An urgent slot keeps the nodes that it has, and named hosts are free for it. Any other busy node
 * is a victim, if the want may displace at all. */
static void find_victims(struct survey *survey)
{
    struct arena *arena = survey->arena;
    struct vacancy *vacancy = survey->vacancy;
    const Want *want = survey->want;
    if (want->displaces && want_is_named(want))
        return;
    nodeset *busy = nodeset_new(arena);
    for (size_t i = 0; i < survey->displaceable.count; i++) {
        const struct occupant *other = survey->displaceable.items[i];
        const nodeset *kept = !want->displaces || want->keep_all ? survey->tenure.keep
                              : cover_contains(&survey->tenure.cover, survey->view, want, other)
                                  ? survey->tenure.own
                                  : vacancy->pinned;
        nodeset_add_all(busy, nodeset_minus(arena, other->nodes, kept));
    }
    if (want->displaces)
        vacancy->victims = displacement_victims(
            arena, survey->view->machine, survey->displaceable,
            nodeset_minus(arena, nodeset_and(arena, busy, vacancy->free), vacancy->undecided),
            MAX(want->start, survey->view->now));
    nodeset_remove_all(vacancy->free, busy);
}

static void survey_occupants(struct survey *survey, struct occupants around)
{
    for (size_t i = 0; i < around.count; i++) {
        occupants_prefetch(around, i);
        struct occupant *other = around.items[i];
        if (!view_is_blocked_by(survey->view, survey->want, other))
            continue;
        if (is_displaceable(survey->want, other))
            ARENA_PUSH(survey->arena, survey->displaceable.items, survey->displaceable.count,
                       other);
        else if (survey->vacancy->amount && other->amount)
            ARENA_PUSH(survey->arena, survey->sharers.items, survey->sharers.count, other);
        else
            take_from_free(survey, other);
    }
    if (survey->sharers.count)
        sharing_judge(survey->arena, survey->view, survey->want, &survey->tenure, survey->sharers,
                      survey->vacancy);
    if (survey->displaceable.count)
        find_victims(survey);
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
    struct cover cover = find_own(view, want, around, &vacancy);
    roaring_bitmap_and_inplace(vacancy.pinned, keep);
    bool is_fixed = view->fixes_cores && vacancy.amount && !nodeset_is_empty(vacancy.pinned);
    vacancy.pinned = is_fixed ? nodeset_copy(arena, keep) : vacancy.pinned;

    /* Nodes that must stay do so even if they are down, or under maintenance that came later. */
    nodeset *must_stay =
        nodeset_and(arena, want->keep_all ? keep : vacancy.pinned, vacancy.eligible);
    const nodeset *own = cover.nodes ? nodeset_and(arena, keep, cover.nodes) : nodeset_new(arena);
    roaring_bitmap_and_inplace(vacancy.free,
                               vacancy_usable(arena, view, vacancy.queues.stopped, want->start));
    nodeset_add_all(vacancy.free, must_stay);
    struct survey survey = {arena, view, want, &vacancy,
                            .tenure = {cover, keep, own, nodeset_and(arena, own, must_stay)}};
    survey_occupants(&survey, around);
    if (is_fixed)
        roaring_bitmap_and_inplace(vacancy.free, keep);
    roaring_bitmap_and_inplace(vacancy.undecided, vacancy.free);
    nodeset_remove_all(vacancy.free, vacancy.undecided);
    vacancy.keepable = nodeset_and(arena, keep, vacancy.free);
    vacancy.sound =
        nodeset_minus(arena, vacancy.keepable, machine_parse(arena, view->machine, want->impaired));
    sharing_prefer_packed(arena, want, &vacancy);
    quota_limit(arena, view, want, &vacancy);
    vacancy.is_fixed = is_fixed;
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
    if (vacancy->is_fixed || vacancy->lacking)
        text_separate(&text, "; ");
    if (vacancy->is_fixed)
        text_add(&text, "the scheduler cannot change the nodes of a share while jobs run in it");
    else if (vacancy->lacking)
        text_addf(&text, "too little is left of the %s of shared nodes", vacancy->lacking);
    for (size_t i = 0; i < MIN(vacancy->blockers.count, BLOCKERS_NAMED_MAX); i++) {
        const struct occupant *blocker = vacancy->blockers.items[i];
        const nodeset *nodes = nodeset_and(arena, blocker->nodes, vacancy->eligible);
        text_separate(&text, "; ");
        text_addf(&text, "%s%s %s ",
                  blocker->maintenance ? "maintenance "
                  : blocker->is_urgent ? "the urgent "
                                       : "",
                  occupant_label(blocker, view->hides_others),
                  blocker->use == USE_SHORTAGE ? "for" : "has");
        if (blocker->amount)
            text_addf(&text, "%s of ",
                      amount_describe(arena, amount_write(arena, blocker->amount)));
        if (want_is_named(want) || blocker->amount)
            text_add(&text, text_shorten(arena, machine_fold(arena, view->machine, nodes), 80));
        else
            text_addf(&text, "%u", nodeset_count(nodes));
        if (blocker->start > want->start)
            text_addf(&text, " from %s", time_within(arena, blocker->start, want));
        if (blocker->maintenance && blocker->end - blocker->start >= OPEN_LENGTH)
            text_add(&text, " until it is released");
        else if (blocker->end < TIME_MAX)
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

static void take(nodeset *picked, struct node_run *run, uint32_t *missing, bool from_end)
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
    const struct node_run *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->first < b->first ? -1 : 1;
}

static void pick_from(struct arena *arena, nodeset *picked, const nodeset *source, uint32_t count)
{
    uint32_t missing = count - nodeset_count(picked);
    size_t run_count = 0;
    struct node_run *runs =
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

static void pick_packed(const struct vacancy *vacancy, nodeset *picked, const nodeset *source,
                        uint32_t count)
{
    for (size_t i = 0, have = nodeset_count(picked); i < vacancy->packed_count && have < count; i++)
        have += roaring_bitmap_contains(source, vacancy->packed[i]) &&
                roaring_bitmap_add_checked(picked, vacancy->packed[i]);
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
        const nodeset *working = nodeset_and(arena, tier, vacancy->working);
        pick_packed(vacancy, picked, working, count);
        pick_from(arena, picked, working, count);
        pick_from(arena, picked, tier, count);
    }
    pick_from(arena, picked, free, count);
    INVARIANT(nodeset_count(picked) == count);
    return picked;
}

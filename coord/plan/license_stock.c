#include "plan/license_stock.h"

#include "base/invariant.h"
#include "plan/counts.h"
#include "plan/load.h"

#define HOLDERS_NAMED_MAX 3

static char *why_unsupported(const struct view *view, const Want *want)
{
    const Unsupported *unsupported = machine_unsupported(view->machine);
    return want_has_no_nodes(want) ? unsupported->bare_licenses
           : want_is_urgent(want)  ? unsupported->urgent_licenses
                                   : "";
}

static uint64_t taken_of(struct arena *arena, const struct view *view, struct occupants occupants,
                         const char *name)
{
    uint64_t peak = load_of_license(arena, occupants, name), sum = 0;
    for (size_t i = 0; view->sums_licenses && i < occupants.count; i++)
        if (!occupants.items[i]->job)
            sum += counts_of(text_or_empty(occupants.items[i]->licenses), name);
    return MAX(peak, sum);
}

static uint64_t left_of(struct arena *arena, const struct view *view, struct occupants occupants,
                        const char *name)
{
    uint64_t all = counts_of(machine_licenses(view->machine), name),
             left = all - MIN(all, taken_of(arena, view, occupants, name));
    if (view->max_share <= 0)
        return left;
    struct occupants self_served = {0};
    for (size_t i = 0; i < occupants.count; i++)
        if (occupants.items[i]->is_self_service)
            ARENA_PUSH(arena, self_served.items, self_served.count, occupants.items[i]);
    uint64_t open = view_open_share(view, all);
    return MIN(left, open - MIN(open, load_of_license(arena, self_served, name)));
}

char *license_stock_beside(struct arena *arena, const struct view *view, const Want *want,
                           struct occupants occupants)
{
    struct counts wanted = counts_read(arena, want->licenses), left = {0};
    for (size_t i = 0; i < wanted.count && !why_unsupported(view, want)[0]; i++)
        counts_add(arena, &left, wanted.items[i].name,
                   left_of(arena, view, occupants, wanted.items[i].name));
    return counts_write(arena, left);
}

/* Raises each count of `list` to that of `own`, but not beyond that of `most`. */
static char *raised(struct arena *arena, const char *list, const char *own, const char *most)
{
    struct counts counts = counts_read(arena, list), kept = counts_read(arena, own);
    for (size_t i = 0; i < kept.count; i++) {
        const char *name = kept.items[i].name;
        uint32_t least = MIN(kept.items[i].count, counts_of(most, name));
        counts_add(arena, &counts, name, least - MIN(least, counts_of(list, name)));
    }
    return counts_write(arena, counts);
}

static char *name_holders(struct arena *arena, const struct view *view, const Want *want,
                          struct occupants occupants)
{
    struct counts wanted = counts_read(arena, want->licenses);
    struct text text = {.arena = arena};
    size_t count = 0;
    for (size_t i = 0; i < occupants.count; i++) {
        struct counts held = {0};
        for (size_t k = 0; k < wanted.count; k++)
            counts_add(arena, &held, wanted.items[k].name,
                       counts_of(occupants.items[i]->licenses, wanted.items[k].name));
        if (!held.count || ++count > HOLDERS_NAMED_MAX)
            continue;
        text_separate(&text, "; ");
        text_addf(&text, "%s has %s", occupant_label(occupants.items[i], view->hides_others),
                  counts_describe(arena, counts_write(arena, held)));
    }
    if (count > HOLDERS_NAMED_MAX)
        text_addf(&text, "; %zu more", count - HOLDERS_NAMED_MAX);
    const char *known = machine_licenses(view->machine);
    if (known[0] && !counts_least(arena, want->licenses, known)[0])
        text_addf(&text, "it has %s", text_shorten(arena, counts_describe(arena, known), 80));
    if (view->max_share > 0) {
        text_separate(&text, "; ");
        text_addf(&text, "%g%% are open to self-service (max_share)", view->max_share * 100);
    }
    return text_string(&text);
}

struct license_stock license_stock_find(struct arena *arena, const struct view *view,
                                        const Want *want)
{
    if (!want->licenses[0] || why_unsupported(view, want)[0])
        return (struct license_stock){"", "", "",
                                      want->licenses[0] ? why_unsupported(view, want) : ""};
    struct occupants around = calendar_during(arena, view->calendar, want->start - view->gap,
                                              want->end + view->gap),
                     all = {0}, sure = {0};
    const char *own = "";
    for (size_t i = 0; i < around.count; i++) {
        struct occupant *other = around.items[i];
        if (!other->licenses || !load_counts_before(other, want->end))
            continue;
        if (view_owns(view, other) && other->use == USE_COMMITTED && other->slot == want->slot &&
            other->start <= want->start && other->end >= want->end)
            own = other->licenses;
        if (!view_is_blocked_by(view, want, other))
            continue;
        ARENA_PUSH(arena, all.items, all.count, other);
        if (!occupant_is_undecided(other))
            ARENA_PUSH(arena, sure.items, sure.count, other);
    }
    /* As with nodes, a slot that must stay keeps what it has, and no undecided claim takes that. */
    char *hoped = license_stock_beside(arena, view, want, sure);
    struct view by_peak = *view;
    by_peak.sums_licenses = false;
    hoped = raised(arena, hoped, own,
                   want->keep_all ? own : license_stock_beside(arena, &by_peak, want, sure));
    return (struct license_stock){
        raised(arena, license_stock_beside(arena, view, want, all), own, hoped), hoped,
        license_stock_beside(arena, view, want, (struct occupants){0}),
        name_holders(arena, view, want, sure)};
}

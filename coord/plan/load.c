#include "plan/load.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "plan/counts.h"

enum measure {
    CPUS,
    GPUS,
    GPUS_OF_TYPE,
    MEMORY,
    MEASURES
};

struct load {
    uint64_t of[MEASURES];
};

struct step {
    int64_t at;
    bool rises;
    struct load load;
};

struct steps {
    struct step *items;
    size_t count;
};

struct stay {
    uint32_t node, occupant;
};

static int by_node(const void *left, const void *right)
{
    const struct stay *a = left, *b = right;
    return a->node != b->node ? (a->node > b->node) - (a->node < b->node)
                              : (a->occupant > b->occupant) - (a->occupant < b->occupant);
}

struct crowds load_by_node(struct arena *arena, struct occupants occupants, const nodeset *nodes)
{
    struct stay *stays = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < occupants.count; i++) {
        roaring_uint32_iterator_t at;
        for (roaring_init_iterator(occupants.items[i]->nodes, &at); at.has_value;
             roaring_advance_uint32_iterator(&at))
            if (roaring_bitmap_contains(nodes, at.current_value))
                ARENA_PUSH(arena, stays, count, ((struct stay){at.current_value, i}));
    }
    struct crowds crowds = {0};
    if (!count)
        return crowds;
    qsort(stays, count, sizeof *stays, by_node);
    struct occupant **sorted = ARENA_ARRAY(arena, struct occupant *, count);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = occupants.items[stays[i].occupant];
        if (!i || stays[i].node != stays[i - 1].node)
            ARENA_PUSH(arena, crowds.items, crowds.count,
                       ((struct crowd){stays[i].node, {sorted + i, 0}}));
        crowds.items[crowds.count - 1].occupants.count++;
    }
    return crowds;
}

static void add_steps(struct steps *steps, const struct occupant *occupant, struct load load)
{
    if (load_start_of(occupant) >= occupant->end)
        return;
    steps->items[steps->count++] = (struct step){load_start_of(occupant), true, load};
    steps->items[steps->count++] = (struct step){occupant->end, false, load};
}

/* What ends at a moment makes room for what begins then. */
static int in_time(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return a->at != b->at ? (a->at > b->at) - (a->at < b->at) : a->rises - b->rises;
}

static struct load peak_of(struct steps steps, bool is_cautious)
{
    struct load now = {0}, peak = {0};
    if (steps.count > 2 && !is_cautious)
        qsort(steps.items, steps.count, sizeof *steps.items, in_time);
    for (size_t i = 0; i < steps.count; i++) {
        const struct step *step = &steps.items[i];
        for (enum measure measure = 0; measure < MEASURES; measure++) {
            if (step->rises)
                now.of[measure] += step->load.of[measure];
            else if (!is_cautious)
                now.of[measure] -= step->load.of[measure];
            peak.of[measure] = MAX(peak.of[measure], now.of[measure]);
        }
    }
    return peak;
}

/* With `any_counts`, GPUs of no particular type are taken to be those of the wanted one. */
static struct load load_of(const struct amount *amount, const NodeGroup *group, const char *type,
                           bool any_counts)
{
    bool may_be_of_type =
        (any_counts && !amount->gpu_type[0]) || text_equal(amount->gpu_type, type);
    return (struct load){{amount_cpus_on(amount, group), amount->gpus,
                          may_be_of_type ? amount->gpus : 0, amount->memory_mb}};
}

static struct headroom room(struct arena *arena, const NodeGroup *group, struct occupants occupants,
                            const struct amount *amount, bool is_cautious, bool any_counts)
{
    static const char *const names[MEASURES] = {"CPUs", "GPUs", "GPUs", "memory"};
    struct steps steps = {ARENA_ARRAY(arena, struct step, 2 * occupants.count), 0};
    for (size_t i = 0; i < occupants.count; i++)
        add_steps(&steps, occupants.items[i],
                  load_of(occupants.items[i]->amount, group, amount->gpu_type, any_counts));
    struct load peak = peak_of(steps, is_cautious),
                own = load_of(amount, group, amount->gpu_type, any_counts),
                size = {{group->cpus - MIN(group->cpus, group->system_cpus), group->gpus,
                         amount->gpu_type[0] ? counts_of(group->gpu_types, amount->gpu_type)
                                             : group->gpus,
                         group->memory_mb}};
    for (enum measure measure = 0; measure < MEASURES; measure++)
        if (own.of[measure] && peak.of[measure] + own.of[measure] > size.of[measure])
            return (struct headroom){names[measure], 0};
    return (struct headroom){NULL,
                             size.of[CPUS] - MIN(size.of[CPUS], peak.of[CPUS] + own.of[CPUS])};
}

struct headroom load_room(struct arena *arena, const NodeGroup *group, struct occupants occupants,
                          const struct amount *amount, bool is_cautious)
{
    return room(arena, group, occupants, amount, is_cautious, true);
}

const char *load_shortage(struct arena *arena, const NodeGroup *group, struct occupants occupants,
                          const struct amount *amount, bool is_cautious)
{
    return room(arena, group, occupants, amount, is_cautious, false).lacking;
}

uint64_t load_of_license(struct arena *arena, struct occupants occupants, const char *name)
{
    struct steps steps = {ARENA_ARRAY(arena, struct step, 2 * occupants.count), 0};
    for (size_t i = 0; i < occupants.count; i++)
        add_steps(&steps, occupants.items[i],
                  (struct load){{counts_of(text_or_empty(occupants.items[i]->licenses), name)}});
    return peak_of(steps, false).of[0];
}

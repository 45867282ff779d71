#include "plan/shape.h"

#include "base/invariant.h"

/* Schedulers report the memory of nodes that are built alike with small differences. */
#define LIKE_MEMORY_PERCENT 90

/* The free nodes of one queue, or of all queues, up to some tier. */
struct option {
    uint64_t rank;
    const nodeset *good, *queue;
    uint32_t size;
};

struct options {
    struct option *items;
    size_t count;
};

static bool is_in_one_queue(const struct option *option)
{
    return !(option->rank & RANK_SEVERAL_QUEUES);
}

static void add_option(struct arena *arena, struct options *options, uint64_t rank,
                       const nodeset *good, const nodeset *queue)
{
    struct option option = {rank, good, queue,
                            (uint32_t)roaring_bitmap_and_cardinality(good, queue)};
    ARENA_PUSH(arena, options->items, options->count, option);
}

/* Returns 0 if the shard can be in that queue with the nodes that it has, RANK_OTHER_QUEUE if it
 * must give them up for that, and RANK_SEVERAL_QUEUES if it cannot move there. */
static uint64_t cost_of(const struct view *view, const Want *want, const struct vacancy *vacancy,
                        const struct open_queue *open)
{
    bool is_home = want->n_queues && text_equal(want->queues[0], open->queue->name);
    if (view->has_jobs && want->n_queues && !is_home)
        return RANK_SEVERAL_QUEUES;
    if (roaring_bitmap_is_subset(vacancy->keepable, open->nodes))
        return 0;
    return view->has_jobs || want->keep_all || !nodeset_is_empty(vacancy->pinned)
               ? RANK_SEVERAL_QUEUES
               : RANK_OTHER_QUEUE;
}

static struct options options_of(struct arena *arena, const struct view *view, const Want *want,
                                 const struct vacancy *vacancy)
{
    static const uint64_t costs[] = {0, RANK_OTHER_QUEUE};
    const struct fit *fit = &vacancy->fit;
    const struct queues *queues = &vacancy->queues;
    struct options options = {0};
    const nodeset **good = ARENA_ARRAY(arena, const nodeset *, fit->tier_count + 1);
    for (size_t i = 0; i < fit->tier_count; i++) {
        nodeset *nodes = nodeset_and(arena, fit->tiers[i].nodes, vacancy->free);
        nodeset_add_all(nodes, i ? good[i - 1] : vacancy->keepable);
        good[i] = nodes;
    }
    for (size_t c = 0; c < COUNT_OF(costs); c++)
        for (size_t i = 0; i < fit->tier_count; i++)
            for (size_t k = 0; k < queues->count; k++)
                if (cost_of(view, want, vacancy, &queues->items[k]) == costs[c])
                    add_option(arena, &options, fit->tiers[i].rank | costs[c], good[i],
                               queues->items[k].nodes);
    for (size_t i = 0; i < fit->tier_count; i++)
        add_option(arena, &options, fit->tiers[i].rank | (queues->reach ? RANK_SEVERAL_QUEUES : 0),
                   good[i], vacancy->free);
    return options;
}

/* The least CPUs, GPUs and memory among some nodes, and whether any has GPUs. */
struct minimums {
    uint32_t cpus, gpus;
    uint64_t memory_mb;
    bool has_gpus, is_known;
};

static struct minimums minimums_of(const struct machine *machine, const nodeset *nodes)
{
    struct minimums least = {UINT32_MAX, UINT32_MAX, UINT64_MAX, false, false};
    for (size_t i = 0; i < machine_group_count(machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(machine, i, &members);
        if (roaring_bitmap_intersect(members, nodes))
            least = (struct minimums){MIN(least.cpus, group->cpus), MIN(least.gpus, group->gpus),
                                      MIN(least.memory_mb, group->memory_mb),
                                      least.has_gpus || group->gpus, true};
    }
    return least;
}

static nodeset *like_nodes(struct arena *arena, const struct view *view, const Want *want,
                           const struct vacancy *vacancy)
{
    nodeset *keep = machine_parse(arena, view->machine, want->keep);
    struct words home = PB_WORDS(want, queues);
    home = home.count ? home : queues_cover(arena, &vacancy->queues, keep, home);
    const nodeset *at_home =
        vacancy->queues.reach ? queues_nodes(arena, view->machine, home, false) : vacancy->free;
    roaring_bitmap_and_inplace(keep, vacancy->queues.reach ? at_home : keep);
    struct minimums least =
        minimums_of(view->machine, nodeset_minus(arena, keep, vacancy->keepable));
    least = least.is_known ? least : minimums_of(view->machine, keep);

    nodeset *like = nodeset_copy(arena, vacancy->keepable);
    for (size_t i = 0; i < machine_group_count(view->machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(view->machine, i, &members);
        if (!least.is_known || (group->cpus >= least.cpus && group->gpus >= least.gpus &&
                                group->memory_mb >= least.memory_mb / 100 * LIKE_MEMORY_PERCENT &&
                                (least.has_gpus || !group->gpus)))
            nodeset_add_all(like, members);
    }
    roaring_bitmap_and_inplace(like, vacancy->free);
    return nodeset_and(arena, like, at_home);
}

void shape_give_up_busy(struct arena *arena, const struct view *view, const Want *want,
                        struct vacancy *vacancy)
{
    const nodeset *busy = view_busy_nodes(arena, view, want->slot);
    uint32_t count = nodeset_count(machine_parse(arena, view->machine, want->keep));
    nodeset_remove_all(vacancy->free, nodeset_minus(arena, busy, vacancy->keepable));
    busy = nodeset_and(arena, busy, vacancy->keepable);
    for (size_t i = 0; i < machine_group_count(view->machine); i++) {
        const nodeset *members;
        machine_group(view->machine, i, &members);
        if (!roaring_bitmap_intersect(members, busy))
            continue;
        nodeset *given_up = nodeset_and(arena, members, busy);
        struct vacancy without = *vacancy;
        without.free = nodeset_minus(arena, vacancy->free, given_up);
        without.keepable = nodeset_minus(arena, vacancy->keepable, given_up);
        for (uint32_t like = nodeset_count(like_nodes(arena, view, want, &without));
             like < count && !nodeset_is_empty(given_up); like++)
            roaring_bitmap_remove(given_up, roaring_bitmap_maximum(given_up));
        nodeset *const sets[] = {vacancy->free, vacancy->keepable, vacancy->sound, vacancy->pinned};
        for (size_t k = 0; k < COUNT_OF(sets); k++)
            nodeset_remove_all(sets[k], given_up);
    }
}

void shape_offer(struct arena *arena, const struct view *view, const Want *want,
                 const struct vacancy *vacancy, SlotOffer *offer)
{
    struct options options = options_of(arena, view, want, vacancy);
    const nodeset *unwanted = nodeset_minus(arena, vacancy->fit.special, vacancy->keepable);
    uint32_t reached = nodeset_count(vacancy->keepable);
    bool ranks_differ = false;
    for (size_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        if (is_in_one_queue(option)) {
            uint64_t special = nodeset_is_empty(unwanted)
                                   ? 0
                                   : roaring_bitmap_and_cardinality(
                                         nodeset_and(arena, unwanted, option->good), option->queue);
            offer->in_one_queue = MAX(offer->in_one_queue, option->size);
            offer->plain = MAX(offer->plain, option->size - (uint32_t)special);
        }
        if (option->size <= reached)
            continue;
        Tier *tier = PB_NEW(arena, tier);
        tier->rank = option->rank;
        tier->free = option->size - reached;
        PB_ADD(arena, offer, tiers, tier);
        reached = option->size;
        ranks_differ |= option->rank != 0;
    }
    offer->n_tiers = ranks_differ ? offer->n_tiers : 0;
    offer->like =
        want->keep[0] || want->n_queues ? nodeset_count(like_nodes(arena, view, want, vacancy)) : 0;
    offer->knows_queues = true;
}

/* NULL if there are too few. */
static nodeset *pick_among(struct arena *arena, const Want *want, const struct vacancy *vacancy,
                           const nodeset *nodes)
{
    return nodeset_count(nodes) >= want->count ? vacancy_pick(arena, vacancy, nodes, want->count)
                                               : NULL;
}

/* A shard that shrinks gives up the nodes outside its first queue. */
static nodeset *pick_kept(struct arena *arena, const struct view *view, const Want *want,
                          const struct vacancy *vacancy)
{
    nodeset *first = queues_nodes(arena, view->machine,
                                  (struct words){want->queues, MIN(want->n_queues, 1)}, false);
    nodeset_add_all(first, vacancy->pinned);
    nodeset *picked =
        pick_among(arena, want, vacancy, nodeset_and(arena, first, vacancy->keepable));
    return picked ? picked : pick_among(arena, want, vacancy, vacancy->keepable);
}

nodeset *shape_pick(struct arena *arena, const struct view *view, const Want *want,
                    const struct vacancy *vacancy)
{
    uint32_t free = nodeset_count(vacancy->free);
    if (vacancy->victims.count && want->count > free && !want->strictness) {
        nodeset *picked = displacement_pick(arena, vacancy->victims, want->count - free);
        if (picked)
            nodeset_add_all(picked, vacancy->free);
        return picked;
    }
    if (want->strictness == STRICTNESS_LIKE)
        return pick_among(arena, want, vacancy, like_nodes(arena, view, want, vacancy));
    if (!want->strictness && want->count <= nodeset_count(vacancy->keepable))
        return pick_kept(arena, view, want, vacancy);
    struct options options = options_of(arena, view, want, vacancy);
    for (size_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        if (option->size >= want->count && (!want->strictness || is_in_one_queue(option)))
            return pick_among(arena, want, vacancy,
                              nodeset_and(arena, option->good, option->queue));
    }
    return NULL;
}

#include "plan/sharing.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "plan/load.h"

struct shared_node {
    uint32_t node;
    uint64_t cpus_left;
};

struct judge {
    struct arena *arena;
    const struct view *view;
    const Want *want;
    const struct tenure *tenure;
    struct vacancy *vacancy;
    const nodeset *cautious; /* the nodes on which the sum counts */
};

static int fullest_first(const void *left, const void *right)
{
    const struct shared_node *a = left, *b = right;
    return a->cpus_left != b->cpus_left
               ? (a->cpus_left > b->cpus_left) - (a->cpus_left < b->cpus_left)
               : (a->node > b->node) - (a->node < b->node);
}

/* If the node is among `covered`, what lies within the slot's own claim does not count. */
static struct headroom room_beside(const struct judge *judge, const struct crowd *crowd,
                                   bool with_undecided, const nodeset *covered)
{
    const NodeGroup *group = machine_group_of(judge->view->machine, crowd->node);
    struct occupants counted = {
        ARENA_ARRAY(judge->arena, struct occupant *, crowd->occupants.count), 0};
    bool is_covered = roaring_bitmap_contains(covered, crowd->node);
    for (size_t i = 0; i < crowd->occupants.count; i++) {
        struct occupant *other = crowd->occupants.items[i];
        if ((with_undecided || !occupant_is_undecided(other)) &&
            load_counts_before(other, judge->want->end) &&
            !(is_covered && cover_contains(&judge->tenure->cover, judge->view, judge->want, other)))
            counted.items[counted.count++] = other;
    }
    if (!group || !counted.count)
        return (struct headroom){0};
    struct amount own = amount_round_on(judge->vacancy->amount, group);
    return load_room(judge->arena, group, counted, &own,
                     roaring_bitmap_contains(judge->cautious, crowd->node));
}

static void name_blockers(const struct judge *judge, struct occupants sharers, const nodeset *full)
{
    struct occupants *blockers = &judge->vacancy->blockers;
    for (size_t i = 0; i < sharers.count; i++) {
        struct occupant *other = sharers.items[i];
        if (!occupant_is_undecided(other) && load_counts_before(other, judge->want->end) &&
            roaring_bitmap_intersect(other->nodes, full))
            ARENA_PUSH(judge->arena, blockers->items, blockers->count, other);
    }
}

/* A share that grows on its nodes gets other cores only after the commit, when the scheduler can no
 * longer be asked. So it must be sure to find them. */
static const nodeset *where_cautious(struct arena *arena, const struct view *view, const Want *want,
                                     const struct tenure *tenure)
{
    if (want->is_cautious)
        return machine_present(view->machine);
    const struct cover *cover = &tenure->cover;
    bool grows = !cover->nodes || want->start < cover->start || want->end > cover->end;
    return !view->fixes_cores ? nodeset_new(arena)
           : grows            ? tenure->keep
                              : machine_parse(arena, view->machine, want->impaired);
}

void sharing_judge(struct arena *arena, const struct view *view, const Want *want,
                   const struct tenure *tenure, struct occupants sharers, struct vacancy *vacancy)
{
    const struct judge judge = {arena,  view,    want,
                                tenure, vacancy, where_cautious(arena, view, want, tenure)};
    struct crowds crowds = load_by_node(arena, sharers, vacancy->free);
    struct shared_node *shared = ARENA_ARRAY(arena, struct shared_node, crowds.count + 1);
    nodeset *full = nodeset_new(arena);
    size_t count = 0;
    for (size_t i = 0; i < crowds.count; i++) {
        const struct crowd *crowd = &crowds.items[i];
        struct headroom sure = room_beside(&judge, crowd, false, tenure->must_stay),
                        all = sure.lacking ? sure : room_beside(&judge, crowd, true, tenure->own);
        if (sure.lacking) {
            roaring_bitmap_add(full, crowd->node);
            vacancy->lacking = sure.lacking;
        } else if (all.lacking) {
            roaring_bitmap_add(vacancy->undecided, crowd->node);
        } else {
            shared[count++] = (struct shared_node){crowd->node, all.cpus};
        }
    }
    nodeset_remove_all(vacancy->free, full);
    name_blockers(&judge, sharers, full);
    qsort(shared, count, sizeof *shared, fullest_first);
    for (size_t i = 0; i < count; i++)
        ARENA_PUSH(arena, vacancy->packed, vacancy->packed_count, shared[i].node);
}

void sharing_prefer_packed(struct arena *arena, const Want *want, struct vacancy *vacancy)
{
    if (!vacancy->packed_count)
        return;
    nodeset *packed = nodeset_new(arena);
    roaring_bitmap_add_many(packed, vacancy->packed_count, vacancy->packed);
    roaring_bitmap_and_inplace(packed, vacancy->free);
    if (nodeset_count(packed) >= want->count)
        fit_prefer(arena, &vacancy->fit, packed);
}

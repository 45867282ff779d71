#include "placement/keep_shape.h"

#include "plan/record.h"

struct repair_shape {
    const struct booking *booking;
    const struct plan *plan;
    struct placing *placings;
    bool may_reshape;
};

static bool is_sound(const struct repair_shape *repair_shape, const Shard *shard)
{
    const struct bidder *bidder = bidders_find(repair_shape->booking, shard->partition);
    const SlotOffer *offer =
        bidder ? bidders_offer(repair_shape->booking, repair_shape->plan, bidder) : NULL;
    /* A partition that is silent keeps what it has. One that was not asked is retired. */
    return bidder && (!offer || offer->keepable >= shard->node_count);
}

static bool can_be_given_up(const struct repair_shape *repair_shape, const Shard *shard)
{
    const struct bidder *bidder = bidders_find(repair_shape->booking, shard->partition);
    const SlotOffer *offer =
        bidder ? bidders_offer(repair_shape->booking, repair_shape->plan, bidder) : NULL;
    return !bidder || (offer && !offer->has_jobs && !offer->pinned);
}

static bool has_same_queues(const Shard *a, const Shard *b)
{
    bool same = a->n_queues == b->n_queues;
    PB_EACH (char, queue, a, queues)
        same &= words_have(b->queues, b->n_queues, queue);
    return same;
}

static bool place_at_home(struct repair_shape *repair_shape, const Shard *target)
{
    const struct booking *booking = repair_shape->booking;
    const struct bidder *bidder = bidders_find(booking, target->partition);
    const Shard *shard = slot_shard(repair_shape->plan->slot, target->partition);
    if (!bidder)
        return false;
    struct placing placing = {target->node_count, STRICTNESS_NONE,
                              shard && !has_same_queues(shard, target)};
    if (shard && shard->node_count == target->node_count && !placing.changes_queue &&
        is_sound(repair_shape, shard))
        placing.strictness = STRICTNESS_NONE;
    else if (bidders_free(booking, repair_shape->plan, bidder, STRICTNESS_LIKE) >= placing.count)
        placing.strictness = STRICTNESS_LIKE;
    else if (repair_shape->may_reshape && bidders_free(booking, repair_shape->plan, bidder,
                                                       STRICTNESS_ONE_QUEUE) >= placing.count)
        placing.strictness = STRICTNESS_ONE_QUEUE;
    else
        return false;
    repair_shape->placings[bidder - booking->bidders] = placing;
    return true;
}

/* In the partition with the tightest fit, of those with plain nodes if there are any. */
static bool place_elsewhere(struct repair_shape *repair_shape, const Shard *target)
{
    const struct booking *booking = repair_shape->booking;
    if (!repair_shape->may_reshape || slot_need(booking->draft, repair_shape->plan->slot)->n_shares)
        return false;
    for (enum strictness strictness = STRICTNESS_PLAIN; strictness; strictness--) {
        struct placing *best = NULL;
        uint32_t least_room = UINT32_MAX;
        for (size_t i = 0; i < booking->bidder_count; i++) {
            uint32_t free = bidders_free(booking, repair_shape->plan, &booking->bidders[i],
                                         strictness),
                     room = free - MIN(free, repair_shape->placings[i].count);
            if (room >= target->node_count && room < least_room) {
                best = &repair_shape->placings[i];
                least_room = room;
            }
        }
        if (best) {
            *best = (struct placing){best->count + target->node_count, STRICTNESS_ONE_QUEUE, true};
            return true;
        }
    }
    return false;
}

static enum shape_outcome place_all(struct repair_shape *repair_shape, Shard *const *targets,
                                    size_t count)
{
    const struct booking *booking = repair_shape->booking;
    bool *at_home = ARENA_ARRAY(booking->task.core->arena, bool, count);
    enum shape_outcome shape_outcome = SHAPE_KEPT_IN_PLACE;
    for (size_t i = 0; i < booking->bidder_count; i++)
        repair_shape->placings[i] = (struct placing){0};
    for (size_t i = 0; i < count; i++)
        at_home[i] = place_at_home(repair_shape, targets[i]);
    for (size_t i = 0; i < count; i++) {
        if (!at_home[i] && !place_elsewhere(repair_shape, targets[i]))
            return SHAPE_WAITS;
        shape_outcome = at_home[i] ? shape_outcome : SHAPE_KEPT_ELSEWHERE;
    }
    PB_EACH (Shard, shard, repair_shape->plan->slot, shards) {
        const struct bidder *bidder = bidders_find(booking, shard->partition);
        bool shrinks =
            !bidder || repair_shape->placings[bidder - booking->bidders].count < shard->node_count;
        if (shrinks && !can_be_given_up(repair_shape, shard))
            return SHAPE_WAITS;
    }
    return shape_outcome;
}

enum shape_outcome keep_shape(const struct booking *booking, struct plan *plan,
                              struct placing *placings)
{
    struct core *core = booking->task.core;
    const Slot *slot = plan->slot;
    struct repair_shape repair_shape = {booking, plan, placings, true};
    bool undoes = slot->n_whole_shape && slot->start > core->clock->now;
    enum shape_outcome shape_outcome =
        undoes ? place_all(&repair_shape, slot->whole_shape, slot->n_whole_shape) : SHAPE_WAITS;
    plan->rejoins = shape_outcome != SHAPE_WAITS;
    if (plan->rejoins)
        return shape_outcome;

    repair_shape.may_reshape = core->clock->now >= slot->start - core->config->repair_ahead;
    PB_EACH (Shard, shard, slot, shards)
        repair_shape.may_reshape |= shard->lasting || shard_is_lost(core, shard);
    shape_outcome = place_all(&repair_shape, slot->shards, slot->n_shards);
    if (shape_outcome == SHAPE_WAITS)
        return repair_shape.may_reshape ? SHAPE_SPLITS : SHAPE_WAITS;
    /* The partitions that were not asked may have room to undo the split. */
    return undoes ? SHAPE_KEPT_ELSEWHERE : shape_outcome;
}

bool keep_shape_suits_jobs(const struct booking *booking, const struct plan *plan)
{
    PB_EACH (Shard, shard, plan->slot, shards) {
        const struct bidder *bidder = bidders_find(booking, shard->partition);
        const SlotOffer *offer = bidder ? bidders_offer(booking, plan, bidder) : NULL;
        const struct part *part = plan_part(plan, shard->partition);
        if (!offer || (part && part->unchanged))
            continue;
        uint32_t left = part ? MIN(part->count, offer->in_one_queue) : 0;
        if (offer->largest_waiting > left && offer->largest_waiting <= shard->node_count)
            return false;
    }
    return true;
}

void keep_shape_remember(struct arena *arena, Slot *slot)
{
    slot->whole_shape = NULL;
    PB_EACH (Shard, shard, slot, shards) {
        Shard *whole = PB_NEW(arena, shard);
        whole->partition = shard->partition;
        whole->node_count = shard->node_count;
        PB_SHARE(whole, shard, queues);
        PB_ADD(arena, slot, whole_shape, whole);
    }
}

#include "placement/keep_shape.h"

#include "plan/record.h"

struct shape_repair {
    const struct booking *booking;
    const struct slot_plan *plan;
    struct placing *placings;
    bool may_reshape;
};

static bool is_intact(const struct shape_repair *repair, const Shard *shard)
{
    const struct bidder *bidder = bidders_find(repair->booking, shard->partition);
    const SlotOffer *offer = bidder ? bidders_offer(repair->booking, repair->plan, bidder) : NULL;
    /* A partition that does not answer keeps its shard. One that was not asked is retired. */
    return bidder && (!offer || offer->keepable >= shard->node_count);
}

static bool can_be_given_up(const struct shape_repair *repair, const Shard *shard)
{
    const struct bidder *bidder = bidders_find(repair->booking, shard->partition);
    const SlotOffer *offer = bidder ? bidders_offer(repair->booking, repair->plan, bidder) : NULL;
    return !bidder || (offer && !offer->has_jobs && !offer->pinned);
}

static bool has_same_queues(const Shard *a, const Shard *b)
{
    bool same = a->n_queues == b->n_queues;
    PB_EACH (char, queue, a, queues)
        same &= words_have(b->queues, b->n_queues, queue);
    return same;
}

static bool place_at_home(struct shape_repair *repair, const Shard *target)
{
    const struct booking *booking = repair->booking;
    const struct bidder *bidder = bidders_find(booking, target->partition);
    const Shard *shard = slot_shard(repair->plan->slot, target->partition);
    if (!bidder)
        return false;
    struct placing placing = {target->node_count, STRICTNESS_NONE,
                              shard && !has_same_queues(shard, target)};
    if (shard && shard->node_count == target->node_count && !placing.changes_queue &&
        is_intact(repair, shard))
        placing.strictness = STRICTNESS_NONE;
    else if (bidders_free(booking, repair->plan, bidder, STRICTNESS_LIKE) >= placing.count)
        placing.strictness = STRICTNESS_LIKE;
    else if (repair->may_reshape &&
             bidders_free(booking, repair->plan, bidder, STRICTNESS_ONE_QUEUE) >= placing.count)
        placing.strictness = STRICTNESS_ONE_QUEUE;
    else
        return false;
    repair->placings[bidder - booking->bidders] = placing;
    return true;
}

/* Chooses the partition with the tightest fit, and prefers plain nodes. */
static bool place_elsewhere(struct shape_repair *repair, const Shard *target)
{
    const struct booking *booking = repair->booking;
    if (!repair->may_reshape || slot_need(booking->draft, repair->plan->slot)->n_shares)
        return false;
    for (enum strictness strictness = STRICTNESS_PLAIN; strictness; strictness--) {
        struct placing *best = NULL;
        uint32_t least_room = UINT32_MAX;
        for (size_t i = 0; i < booking->bidder_count; i++) {
            uint32_t free = bidders_free(booking, repair->plan, &booking->bidders[i], strictness),
                     room = free - MIN(free, repair->placings[i].count);
            if (room >= target->node_count && room < least_room) {
                best = &repair->placings[i];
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

static enum shape_outcome place_all(struct shape_repair *repair, Shard *const *targets,
                                    size_t count)
{
    const struct booking *booking = repair->booking;
    bool *at_home = ARENA_ARRAY(booking->task.core->arena, bool, count);
    enum shape_outcome outcome = SHAPE_KEPT_IN_PLACE;
    for (size_t i = 0; i < booking->bidder_count; i++)
        repair->placings[i] = (struct placing){0};
    for (size_t i = 0; i < count; i++)
        at_home[i] = place_at_home(repair, targets[i]);
    for (size_t i = 0; i < count; i++) {
        if (!at_home[i] && !place_elsewhere(repair, targets[i]))
            return SHAPE_WAITS;
        outcome = at_home[i] ? outcome : SHAPE_KEPT_ELSEWHERE;
    }
    PB_EACH (Shard, shard, repair->plan->slot, shards) {
        const struct bidder *bidder = bidders_find(booking, shard->partition);
        bool shrinks =
            !bidder || repair->placings[bidder - booking->bidders].count < shard->node_count;
        if (shrinks && !can_be_given_up(repair, shard))
            return SHAPE_WAITS;
    }
    return outcome;
}

enum shape_outcome keep_shape(const struct booking *booking, struct slot_plan *plan,
                              struct placing *placings)
{
    struct core *core = booking->task.core;
    const Slot *slot = plan->slot;
    struct shape_repair repair = {booking, plan, placings, true};
    bool undoes = slot->n_whole_shape && slot->start > core->clock->now;
    enum shape_outcome outcome =
        undoes ? place_all(&repair, slot->whole_shape, slot->n_whole_shape) : SHAPE_WAITS;
    plan->rejoins = outcome != SHAPE_WAITS;
    if (plan->rejoins)
        return outcome;

    repair.may_reshape = core->clock->now >= slot->start - core->config->repair_ahead;
    PB_EACH (Shard, shard, slot, shards)
        repair.may_reshape |= shard->lasting || shard_is_lost(core, shard);
    outcome = place_all(&repair, slot->shards, slot->n_shards);
    if (outcome == SHAPE_WAITS)
        return repair.may_reshape ? SHAPE_SPLITS : SHAPE_WAITS;
    /* The partitions that were not asked may have room to undo the split. */
    return undoes ? SHAPE_KEPT_ELSEWHERE : outcome;
}

bool keep_shape_suits_jobs(const struct booking *booking, const struct slot_plan *plan)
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

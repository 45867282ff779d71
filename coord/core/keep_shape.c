#include "core/keep_shape.h"

#include "core/allot.h"
#include "core/duties.h"

struct mender {
    const struct booking *booking;
    const struct plan *plan;
    struct placing *placings;
    bool may_reshape;
};

static bool is_sound(const struct mender *mender, const Shard *shard)
{
    const struct bidder *bidder = allot_bidder(mender->booking, shard->partition);
    const SlotOffer *offer = bidder ? allot_offer(mender->booking, mender->plan, bidder) : NULL;
    /* A partition that is silent keeps what it has. One that was not asked is retired. */
    return bidder && (!offer || offer->keepable >= shard->node_count);
}

static bool can_be_given_up(const struct mender *mender, const Shard *shard)
{
    const struct bidder *bidder = allot_bidder(mender->booking, shard->partition);
    const SlotOffer *offer = bidder ? allot_offer(mender->booking, mender->plan, bidder) : NULL;
    return !bidder || (offer && !offer->has_jobs && !offer->pinned);
}

static bool has_same_queues(const Shard *a, const Shard *b)
{
    bool same = a->n_queues == b->n_queues;
    PB_EACH (char, queue, a, queues)
        same &= words_have(b->queues, b->n_queues, queue);
    return same;
}

static bool place_at_home(struct mender *mender, const Shard *target)
{
    const struct booking *booking = mender->booking;
    const struct bidder *bidder = allot_bidder(booking, target->partition);
    const Shard *shard = slot_shard(mender->plan->slot, target->partition);
    if (!bidder)
        return false;
    struct placing placing = {target->node_count, STRICTNESS_NONE,
                              shard && !has_same_queues(shard, target)};
    if (shard && shard->node_count == target->node_count && !placing.changes_queue &&
        is_sound(mender, shard))
        placing.strictness = STRICTNESS_NONE;
    else if (allot_free(booking, mender->plan, bidder, STRICTNESS_LIKE) >= placing.count)
        placing.strictness = STRICTNESS_LIKE;
    else if (mender->may_reshape &&
             allot_free(booking, mender->plan, bidder, STRICTNESS_ONE_QUEUE) >= placing.count)
        placing.strictness = STRICTNESS_ONE_QUEUE;
    else
        return false;
    mender->placings[bidder - booking->bidders] = placing;
    return true;
}

/* In the partition with the tightest fit, of those with plain nodes if there are any. */
static bool place_elsewhere(struct mender *mender, const Shard *target)
{
    const struct booking *booking = mender->booking;
    if (!mender->may_reshape || slot_need(booking->draft, mender->plan->slot)->n_shares)
        return false;
    for (enum strictness strictness = STRICTNESS_PLAIN; strictness; strictness--) {
        struct placing *best = NULL;
        uint32_t least_room = UINT32_MAX;
        for (size_t i = 0; i < booking->bidder_count; i++) {
            uint32_t free = allot_free(booking, mender->plan, &booking->bidders[i], strictness),
                     room = free - MIN(free, mender->placings[i].count);
            if (room >= target->node_count && room < least_room) {
                best = &mender->placings[i];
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

static enum mending place_all(struct mender *mender, Shard *const *targets, size_t count)
{
    const struct booking *booking = mender->booking;
    bool *at_home = ARENA_ARRAY(booking->task.core->arena, bool, count);
    enum mending mending = MENDED_IN_PLACE;
    for (size_t i = 0; i < booking->bidder_count; i++)
        mender->placings[i] = (struct placing){0};
    for (size_t i = 0; i < count; i++)
        at_home[i] = place_at_home(mender, targets[i]);
    for (size_t i = 0; i < count; i++) {
        if (!at_home[i] && !place_elsewhere(mender, targets[i]))
            return MENDING_WAITS;
        mending = at_home[i] ? mending : MENDED_ELSEWHERE;
    }
    PB_EACH (Shard, shard, mender->plan->slot, shards) {
        const struct bidder *bidder = allot_bidder(booking, shard->partition);
        bool shrinks =
            !bidder || mender->placings[bidder - booking->bidders].count < shard->node_count;
        if (shrinks && !can_be_given_up(mender, shard))
            return MENDING_WAITS;
    }
    return mending;
}

enum mending keep_shape(const struct booking *booking, struct plan *plan, struct placing *placings)
{
    struct core *core = booking->task.core;
    const Slot *slot = plan->slot;
    struct mender mender = {booking, plan, placings, true};
    bool undoes = slot->n_whole_shape && slot->start > core->now;
    enum mending mending =
        undoes ? place_all(&mender, slot->whole_shape, slot->n_whole_shape) : MENDING_WAITS;
    plan->rejoins = mending != MENDING_WAITS;
    if (plan->rejoins)
        return mending;

    mender.may_reshape = core->now >= slot->start - core->config.repair_ahead;
    PB_EACH (Shard, shard, slot, shards)
        mender.may_reshape |= shard->lasting || duties_shard_is_lost(core, shard);
    mending = place_all(&mender, slot->shards, slot->n_shards);
    if (mending == MENDING_WAITS)
        return mender.may_reshape ? MENDING_SPLITS : MENDING_WAITS;
    /* The partitions that were not asked may have room to undo the split. */
    return undoes ? MENDED_ELSEWHERE : mending;
}

bool keep_shape_suits_jobs(const struct booking *booking, const struct plan *plan)
{
    PB_EACH (Shard, shard, plan->slot, shards) {
        const struct bidder *bidder = allot_bidder(booking, shard->partition);
        const SlotOffer *offer = bidder ? allot_offer(booking, plan, bidder) : NULL;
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

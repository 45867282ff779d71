#include "placement/allocate_victims.h"

#include "plan/displacement.h"
#include "plan/record.h"

/* Among the bidders from `first` up to `last`. */
static bool add_victims(const struct booking *booking, const struct slot_plan *plan,
                        struct bid *bids, size_t first, size_t last, uint32_t least)
{
    struct arena *arena = booking->task.core->arena;
    Victim **victims = NULL;
    struct bid **owners = NULL;
    size_t count = 0, owner_count = 0;
    for (size_t i = first; i < last; i++) {
        const struct bidder *bidder = &booking->bidders[i];
        const SlotOffer *offer = bidders_offer(booking, plan, bidder);
        least -= MIN(least, bids[i].free);
        if (!offer || !need_allows(slot_need(booking->draft, plan->slot), bidder->name))
            continue;
        PB_EACH (Victim, victim, offer, victims) {
            ARENA_PUSH(arena, victims, count, victim);
            ARENA_PUSH(arena, owners, owner_count, &bids[i]);
        }
    }
    const uint32_t *taken =
        least && count ? displacement_choose(arena, victims, count, least) : NULL;
    for (size_t i = 0; taken && i < count; i++)
        owners[i]->free += taken[i];
    return taken;
}

bool allocate_victims(const struct booking *booking, const struct slot_plan *plan, struct bid *bids,
                      uint32_t least)
{
    const Need *need = slot_need(booking->draft, plan->slot);
    if (!booking_displaces(booking))
        return false;
    if (!need->n_shares)
        return add_victims(booking, plan, bids, 0, booking->bidder_count, least);
    bool any = false;
    for (size_t i = 0; i < booking->bidder_count; i++) {
        const Share *share = need_share(need, booking->bidders[i].name);
        any |= share && add_victims(booking, plan, bids, i, i + 1, share->count);
    }
    return any;
}

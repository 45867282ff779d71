#include "placement/allocate_licenses.h"

#include "placement/state.h"
#include "plan/licenses.h"
#include "plan/record.h"
#include "runtime/peers.h"

static const Need *need_of(struct license_allocator allocator)
{
    return slot_need(allocator.booking->draft, allocator.plan->slot);
}

static const SlotOffer *offer_from(struct license_allocator allocator, const char *partition)
{
    const struct bidder *bidder = bidders_find(allocator.booking, partition);
    return bidder ? bidders_offer(allocator.booking, allocator.plan, bidder) : NULL;
}

static char *present_in(struct license_allocator allocator, const char *partition)
{
    const Shard *shard = slot_shard(allocator.plan->slot, partition);
    return shard ? shard->licenses : "";
}

/* A partition that does not answer keeps what it has. */
static const char *free_in(struct license_allocator allocator, const char *partition)
{
    const SlotOffer *offer = offer_from(allocator, partition);
    if (!offer)
        return present_in(allocator, partition);
    return allocator.counts_undecided ? offer->hoped_licenses : offer->free_licenses;
}

bool allocate_licenses_choose(struct license_allocator allocator, struct bid *bids, uint32_t least,
                              uint32_t most)
{
    const struct booking *booking = allocator.booking;
    struct arena *arena = booking->task.core->arena;
    struct license_bid *offers = ARENA_ARRAY(arena, struct license_bid, booking->bidder_count + 1);
    uint64_t free = 0;
    for (size_t i = 0; i < booking->bidder_count; i++) {
        free += bids[i].free;
        offers[i] = (struct license_bid){booking->bidders[i].name,
                                         free_in(allocator, booking->bidders[i].name),
                                         bids[i].free,
                                         bids[i].used,
                                         bids[i].preferred,
                                         false};
    }
    if (!licenses_choose(arena, offers, booking->bidder_count, need_of(allocator)->licenses, most))
        return free < least;
    for (size_t i = 0; i < booking->bidder_count; i++) {
        if (!offers[i].chosen)
            continue;
        bids[i].floor = MAX(bids[i].floor, 1);
        bids[i].kept = MAX(bids[i].kept, 1);
        bids[i].used = true;
    }
    return true;
}

/* One part's stake in one licence. */
struct stake {
    uint32_t most, had, take;
};

static uint32_t raise_to(struct stake *stake, uint64_t level, uint32_t missing)
{
    uint32_t more = (uint32_t)MIN(MAX(MIN(level, stake->most), stake->take) - stake->take, missing);
    stake->take += more;
    return missing - more;
}

/* What the parts have stays where it is. The rest follows the nodes, since jobs need both. */
static bool divide_one(struct license_allocator allocator, const struct counted *wanted,
                       struct counts *results)
{
    struct arena *arena = allocator.booking->task.core->arena;
    const struct slot_plan *plan = allocator.plan;
    struct stake *stakes = ARENA_ARRAY(arena, struct stake, plan->part_count + 1);
    uint64_t nodes = 0, fixed = 0;
    for (size_t i = 0; i < plan->part_count; i++) {
        const char *partition = plan->parts[i].partition;
        stakes[i].most = licenses_in(free_in(allocator, partition), wanted->name, partition);
        stakes[i].had = licenses_in(present_in(allocator, partition), wanted->name, partition);
        fixed += stakes[i].take = offer_from(allocator, partition) ? 0 : stakes[i].had;
        nodes += plan->parts[i].count;
    }
    if (fixed > wanted->count)
        return false;
    uint32_t missing = wanted->count - (uint32_t)fixed;
    for (size_t i = 0; i < plan->part_count; i++)
        missing = raise_to(&stakes[i], stakes[i].had, missing);
    for (size_t i = 0; nodes && i < plan->part_count; i++)
        missing =
            raise_to(&stakes[i], (uint64_t)wanted->count * plan->parts[i].count / nodes, missing);
    /* A partition that can give all the rest goes first, so that few are needed. */
    for (int needs_all = 1; needs_all >= 0; needs_all--)
        for (size_t i = 0; i < plan->part_count; i++)
            if (!needs_all || stakes[i].most - stakes[i].take >= missing)
                missing = raise_to(&stakes[i], UINT32_MAX, missing);
    for (size_t i = 0; i < plan->part_count; i++)
        counts_add(arena, &results[i], license_name(wanted->name), stakes[i].take);
    return !missing;
}

bool allocate_licenses_divide(struct license_allocator allocator)
{
    struct arena *arena = allocator.booking->task.core->arena;
    struct slot_plan *plan = allocator.plan;
    struct counts wanted = counts_read(arena, need_of(allocator)->licenses),
                  *results = ARENA_ARRAY(arena, struct counts, plan->part_count + 1);
    for (size_t i = 0; i < wanted.count; i++)
        if (!divide_one(allocator, &wanted.items[i], results))
            return false;
    size_t kept = 0;
    for (size_t i = 0; i < plan->part_count; i++) {
        struct part part = plan->parts[i];
        const char *list = counts_write(arena, results[i]);
        bool is_same = text_equal(list, present_in(allocator, part.partition));
        if (!is_same && !offer_from(allocator, part.partition))
            return false;
        part.licenses = arena_strdup(allocator.booking->attempts->arena, list);
        part.unchanged &= is_same;
        if (part.count || list[0])
            plan->parts[kept++] = part;
    }
    plan->part_count = kept;
    return true;
}

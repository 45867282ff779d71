#include "plan/placement.h"

#include "base/invariant.h"

static uint32_t room(const struct bid *bid)
{
    return bid->free - bid->take;
}

/* Smallest shards first, so that whole partitions drop out. */
static void shrink(struct bid *bids, size_t count, uint64_t excess)
{
    while (excess) {
        struct bid *smallest = NULL;
        for (struct bid *bid = bids; bid < bids + count; bid++)
            if (bid->take > bid->floor && (!smallest || bid->take <= smallest->take))
                smallest = bid;
        INVARIANT(smallest != NULL);
        uint32_t cut = (uint32_t)MIN(excess, smallest->take - smallest->floor);
        smallest->take -= cut;
        excess -= cut;
    }
}

static bool is_better(const struct bid *a, const struct bid *b, uint32_t missing)
{
    bool a_fits = room(a) >= missing, b_fits = room(b) >= missing;
    if (a->used != b->used)
        return a->used;
    if (a_fits != b_fits)
        return a_fits;
    if ((a_fits || room(a) == room(b)) && a->preferred != b->preferred)
        return a->preferred;
    return a_fits ? room(a) < room(b) : room(a) > room(b);
}

static void pack(struct bid *bids, size_t count, uint32_t missing)
{
    while (missing) {
        struct bid *best = NULL;
        for (struct bid *bid = bids; bid < bids + count; bid++)
            if (room(bid) && (!best || is_better(bid, best, missing)))
                best = bid;
        INVARIANT(best != NULL);
        uint32_t more = MIN(missing, room(best));
        best->take += more;
        missing -= more;
    }
}

static uint64_t needed_for_level(const struct bid *bids, size_t count, uint32_t level)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < count; i++)
        needed += MAX(bids[i].take, MIN(level, bids[i].free)) - bids[i].take;
    return needed;
}

/* Raises all shares to the highest common level, then hands out the rest one each. */
static void even_out(struct bid *bids, size_t count, uint32_t missing, uint32_t most)
{
    uint32_t level = 0;
    for (uint32_t step = 1U << 31; step; step /= 2)
        if ((level | step) <= most && needed_for_level(bids, count, level | step) <= missing)
            level |= step;
    missing -= (uint32_t)needed_for_level(bids, count, level);
    for (struct bid *bid = bids; bid < bids + count; bid++) {
        bid->take = MAX(bid->take, MIN(level, bid->free));
        if (missing && room(bid) && bid->take == level) {
            bid->take++;
            missing--;
        }
    }
}

bool placement_by_count(struct bid *bids, size_t count, uint32_t least, uint32_t most, bool spread)
{
    uint64_t free = 0, kept = 0, floor = 0;
    for (struct bid *bid = bids; bid < bids + count; bid++) {
        INVARIANT(bid->floor <= bid->kept && bid->kept <= bid->free);
        bid->take = bid->kept;
        free += bid->free;
        kept += bid->kept;
        floor += bid->floor;
    }
    uint32_t target = (uint32_t)MIN(free, most);
    if (target < least || floor > target)
        return false;
    if (kept > target)
        shrink(bids, count, kept - target);
    else if (spread)
        even_out(bids, count, target - (uint32_t)kept, target);
    else
        pack(bids, count, target - (uint32_t)kept);
    return true;
}

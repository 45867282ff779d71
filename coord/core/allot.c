#include "core/allot.h"

#include "base/hostlist.h"
#include "core/duties.h"
#include "core/keep_shape.h"
#include "core/peers.h"
#include "plan/placement.h"

struct allotter {
    struct booking *booking;
    struct core *core;
    struct plan *plan;
    const Need *need;
    bool hopeful; /* count undecided nodes as free */
};

const struct bidder *allot_bidder(const struct booking *booking, const char *partition)
{
    for (size_t i = 0; i < booking->bidder_count; i++)
        if (text_equal(booking->bidders[i].name, partition))
            return &booking->bidders[i];
    return NULL;
}

const SlotOffer *allot_offer(const struct booking *booking, const struct plan *plan,
                             const struct bidder *bidder)
{
    return bidder->offer ? bidder->offer->slots[plan - booking->plans] : NULL;
}

uint32_t allot_free(const struct booking *booking, const struct plan *plan,
                    const struct bidder *bidder, enum strictness strictness)
{
    const SlotOffer *offer = allot_offer(booking, plan, bidder);
    if (!offer || !need_allows(slot_need(booking->draft, plan->slot), bidder->name))
        return 0;
    uint32_t counts[] = {offer->free, offer->in_one_queue, offer->plain, offer->like};
    return MIN(counts[offer->knows_queues ? strictness : STRICTNESS_NONE], HOSTS_MAX);
}

static const SlotOffer *offer_of(const struct allotter *allotter, const struct bidder *bidder)
{
    return allot_offer(allotter->booking, allotter->plan, bidder);
}

static uint32_t free_in(const struct allotter *allotter, const SlotOffer *offer)
{
    return MIN(offer->free, HOSTS_MAX) + (allotter->hopeful ? MIN(offer->undecided, HOSTS_MAX) : 0);
}

static bool fail(struct allotter *allotter, char *code, const char *why)
{
    allotter->plan->failure_code = code;
    allotter->plan->why = why ? arena_strdup(allotter->booking->attempt, why) : NULL;
    allotter->plan->part_count = 0;
    return false;
}

static struct part *add_part(struct allotter *allotter, const struct bidder *bidder, uint32_t count,
                             const char *hosts)
{
    struct arena *arena = allotter->booking->attempt;
    struct plan *plan = allotter->plan;
    const Shard *shard = slot_shard(plan->slot, bidder->name);
    const SlotOffer *offer = offer_of(allotter, bidder);
    struct part part = {bidder->name, count, arena_strdup(arena, hosts), .unchanged = false};
    if (offer && count > offer->keepable && count <= offer->in_one_queue)
        part.strictness = STRICTNESS_ONE_QUEUE;
    part.unchanged = shard && !plan->holds_anew && shard->node_count == count &&
                     (!offer || (!shard_is_absent(shard) && offer->keepable >= count &&
                                 !duties_shard_is_lost(allotter->core, shard)));
    ARENA_PUSH(arena, plan->parts, plan->part_count, part);
    return &plan->parts[plan->part_count - 1];
}

static struct bid bid_of(const struct allotter *allotter, const struct bidder *bidder)
{
    const Shard *shard = slot_shard(allotter->plan->slot, bidder->name);
    const SlotOffer *offer = offer_of(allotter, bidder);
    struct bid bid = {.used = shard != NULL,
                      .preferred = text_equal(bidder->name, allotter->core->self->name)};
    if (!need_allows(allotter->need, bidder->name))
        return (struct bid){0};
    if (!offer) {
        /* A partition that is silent keeps what it has. */
        bid.free = bid.kept = bid.floor = shard ? shard->node_count : 0;
        return bid;
    }
    bid.free = free_in(allotter, offer);
    uint32_t present = shard ? shard->node_count : 0;
    bid.kept = (uint32_t)MIN(MIN(present, bid.free),
                             allotter->hopeful ? (uint64_t)offer->keepable + offer->undecided
                                               : offer->keepable);
    bid.floor = MIN(bid.kept, MAX(offer->pinned, (uint32_t)offer->has_jobs));
    return bid;
}

static bool check_kept(struct allotter *allotter, const struct bidder *bidder,
                       const struct bid *bid)
{
    const struct plan *plan = allotter->plan;
    const Shard *shard = slot_shard(plan->slot, bidder->name);
    const SlotOffer *offer = offer_of(allotter, bidder);
    struct arena *arena = allotter->core->arena;
    if (!shard || !need_allows(allotter->need, bidder->name))
        return true;
    if (!offer && plan->holds_anew)
        return fail(allotter, "partition_unavailable",
                    arena_printf(arena, bidder->denied ? "%s: %s" : "%s has a shard, but %s",
                                 bidder->name, bidder->why_not));
    if (offer && (plan->keeps_hosts ? bid->kept < MIN(shard->node_count, bid->take) ||
                                          (plan->keeps_count && bid->kept < shard->node_count)
                                    : bid->kept < offer->pinned))
        return fail(allotter, "does_not_fit",
                    arena_printf(arena, "it is running and must keep its hosts, but in %s %s",
                                 bidder->name,
                                 offer->why[0]         ? offer->why
                                 : offer->ruled_out[0] ? offer->ruled_out
                                                       : "they are not free"));
    return true;
}

/* How many of the bidder's free nodes have a rank of at most `rank`, the kept ones included. */
static uint32_t free_up_to(const SlotOffer *offer, uint32_t free, uint64_t rank)
{
    for (size_t i = 0; offer && i < offer->n_tiers; i++)
        if (offer->tiers[i]->rank > rank)
            free -= MIN(free, offer->tiers[i]->free);
    return free;
}

/* Places with the best tier alone, then with the next too, and so on until there are enough. */
static bool place_by_tiers(struct allotter *allotter, struct bid *bids, uint32_t least,
                           uint32_t most, bool *complete)
{
    const struct booking *booking = allotter->booking;
    size_t count = booking->bidder_count;
    const struct bid *whole = arena_memdup(allotter->core->arena, bids, count * sizeof *bids);
    for (uint64_t rank = 0, next;; rank = next) {
        uint64_t free = 0;
        next = rank;
        for (size_t i = 0; i < count; i++) {
            const SlotOffer *offer = offer_of(allotter, &booking->bidders[i]);
            bids[i].free = MAX(bids[i].kept, free_up_to(offer, whole[i].free, rank));
            free += bids[i].free;
            for (size_t k = 0; offer && k < offer->n_tiers; k++)
                if (offer->tiers[k]->rank > rank && (next == rank || offer->tiers[k]->rank < next))
                    next = offer->tiers[k]->rank;
        }
        if (free >= most || next == rank)
            return placement_by_count(bids, count, least, most, allotter->need->spread);
        *complete = false; /* A partition that was not asked may have better ones. */
        for (size_t i = 0; i < count && (next ^ rank) >> RANK_MINOR_BITS; i++) {
            bids[i].kept = bids[i].free;
            bids[i].used |= bids[i].free > 0;
        }
    }
}

/* As many as fit means without special nodes, and in one queue each, if the least fit so. */
static uint32_t most_that_suit(const struct allotter *allotter, const struct bid *bids,
                               uint32_t least, uint32_t most)
{
    const struct booking *booking = allotter->booking;
    for (enum strictness strictness = STRICTNESS_PLAIN; strictness; strictness--) {
        uint64_t total = 0;
        for (size_t i = 0; i < booking->bidder_count; i++)
            total += MAX(bids[i].kept,
                         allot_free(booking, allotter->plan, &booking->bidders[i], strictness));
        if (total >= least)
            return (uint32_t)MIN(total, most);
    }
    return most;
}

static bool by_count(struct allotter *allotter, bool *complete)
{
    const struct booking *booking = allotter->booking;
    struct bid *bids = ARENA_ARRAY(allotter->core->arena, struct bid, booking->bidder_count);
    uint32_t least, most, taken = 0, pinned = 0;
    bool fits = true;
    booking_bounds(booking, allotter->plan, &least, &most);
    for (size_t i = 0; i < booking->bidder_count; i++) {
        const Share *share = need_share(allotter->need, booking->bidders[i].name);
        bids[i] = bid_of(allotter, &booking->bidders[i]);
        pinned += bids[i].floor;
        if (share && bids[i].floor > share->count)
            return fail(allotter, "has_jobs",
                        arena_printf(allotter->core->arena,
                                     "it cannot shrink to %u in %s: %u of its nodes there are "
                                     "needed by its jobs, or do not answer. See 'resv jobs %s'",
                                     share->count, share->partition, bids[i].floor,
                                     booking->draft->id));
        if (share) {
            fits &= placement_by_count(&bids[i], 1, share->count, share->count, false);
            most += share->count;
        }
    }
    PB_EACH (Share, share, allotter->need, shares)
        fits &= allot_bidder(booking, share->partition) != NULL;
    if (!allotter->need->n_shares)
        fits = place_by_tiers(allotter, bids, least, most_that_suit(allotter, bids, least, most),
                              complete);
    for (size_t i = 0; i < booking->bidder_count; i++) {
        bids[i].kept = bid_of(allotter, &booking->bidders[i]).kept;
        if (!check_kept(allotter, &booking->bidders[i], &bids[i]))
            return false;
    }
    if (!fits && pinned > most)
        return fail(
            allotter, "has_jobs",
            arena_printf(allotter->core->arena,
                         "it cannot shrink to %u: %u of its nodes are needed by its jobs, or in "
                         "a partition that does not answer. See 'resv jobs %s'",
                         most, pinned, booking->draft->id));
    if (!fits)
        return fail(allotter, "does_not_fit", NULL);
    for (size_t i = 0; i < booking->bidder_count; i++) {
        if (bids[i].take)
            add_part(allotter, &booking->bidders[i], bids[i].take, "");
        taken += bids[i].take;
    }
    *complete &= taken == most;
    return true;
}

static bool by_shape(struct allotter *allotter, bool *complete)
{
    const struct booking *booking = allotter->booking;
    struct plan *plan = allotter->plan;
    struct placing *placings =
        ARENA_ARRAY(allotter->core->arena, struct placing, booking->bidder_count);
    enum mending mending = keep_shape(booking, plan, placings);
    *complete &= mending == MENDED_IN_PLACE;
    if (mending == MENDING_WAITS)
        return fail(allotter, "does_not_fit", NULL);
    if (mending == MENDING_SPLITS) {
        plan->splits = true;
        return by_count(allotter, complete) &&
               (keep_shape_suits_jobs(booking, plan) || fail(allotter, "has_jobs", NULL));
    }
    for (size_t i = 0; i < booking->bidder_count; i++) {
        if (!placings[i].count)
            continue;
        struct part *part = add_part(allotter, &booking->bidders[i], placings[i].count, "");
        part->strictness = placings[i].strictness;
        part->unchanged &= !placings[i].changes_queue;
    }
    return true;
}

static char *show_hosts(struct arena *arena, struct words hosts)
{
    return text_shorten(arena, hostlist_fold(arena, hosts, HOSTLIST_SHORT), 200);
}

/* A silent partition keeps a shard that does not change, and maintenance may go on without it. */
static bool without_offer(struct allotter *allotter, const struct bidder *bidder,
                          struct words named)
{
    struct arena *arena = allotter->core->arena;
    const struct plan *plan = allotter->plan;
    const Shard *shard = slot_shard(plan->slot, bidder->name);
    char *hosts = hostlist_fold(arena, named, HOSTLIST_SHORT);
    bool is_whole = allotter->need->whole && shard;
    if (shard && (allotter->need->whole || text_equal(hosts, shard->nodes)) && !plan->holds_anew) {
        add_part(allotter, bidder, shard->node_count, shard->nodes);
    } else if (bidder->denied && !plan->optional) {
        return fail(allotter, "does_not_fit",
                    arena_printf(arena, "%s: %s", bidder->name, bidder->why_not));
    } else if (allotter->booking->draft->spec->allow_absent || plan->allows_absent ||
               (allotter->need->whole && plan->optional && plan->slot->n_shards)) {
        struct part *part =
            add_part(allotter, bidder, is_whole ? shard->node_count : (uint32_t)named.count,
                     is_whole ? shard->nodes : hosts);
        part->absent = true;
        part->unchanged = false;
    } else {
        bool maintenance = allotter->booking->draft->spec->kind == KIND__MAINTENANCE;
        return fail(allotter, "partition_unavailable",
                    arena_printf(arena, "%s: %s. Try again when it is back%s", bidder->name,
                                 bidder->why_not, maintenance ? ", or add --allow-absent" : ""));
    }
    return true;
}

/* `loose` collects the hosts that it has among those named without a partition. */
static bool from_partition(struct allotter *allotter, const struct bidder *bidder,
                           struct words *loose, bool *fits)
{
    struct arena *arena = allotter->core->arena;
    const Share *share = need_share(allotter->need, bidder->name);
    const SlotOffer *offer = offer_of(allotter, bidder);
    struct words named = hostlist_names(arena, share ? share->hosts : "");
    hostlist_sort(&named);
    if (!offer)
        return (!share && !allotter->need->whole) || without_offer(allotter, bidder, named);
    struct words found = hostlist_names(arena, offer->hosts);
    if (share && share->job[0] && !found.count)
        return fail(allotter, "unknown_job",
                    arena_printf(arena, "%s has no running job %s", bidder->name, share->job));
    struct words missing = hostlist_subtract(arena, named, found);
    if (missing.count)
        return fail(allotter, "unknown_host",
                    arena_printf(arena, "%s has no host %s. See 'resv nodes'", bidder->name,
                                 show_hosts(arena, missing)));
    if (offer->pinned && found.count)
        return fail(
            allotter, "has_jobs",
            arena_printf(
                arena,
                "%u of the hosts that it would give up in %s run its jobs. See 'resv jobs %s'",
                offer->pinned, bidder->name, allotter->booking->draft->id));
    struct words extra =
        need_share(allotter->need, "") ? hostlist_subtract(arena, found, named) : (struct words){0};
    for (size_t i = 0; i < extra.count; i++)
        words_add(arena, loose, extra.items[i]);
    *fits &= free_in(allotter, offer) >= found.count;
    if (found.count || allotter->need->whole)
        add_part(allotter, bidder, (uint32_t)found.count, offer->hosts);
    return true;
}

static bool check_loose(struct allotter *allotter, const Share *share, struct words loose)
{
    struct arena *arena = allotter->core->arena;
    struct words distinct = {arena_memdup(arena, loose.items, loose.count * sizeof(char *)),
                             loose.count};
    hostlist_sort(&distinct);
    for (size_t i = 0; distinct.count < loose.count && i < loose.count; i++)
        if (words_have(loose.items + i + 1, loose.count - i - 1, loose.items[i]))
            return fail(allotter, "ambiguous_host",
                        arena_printf(arena, "several partitions have a host %s; write PARTITION:%s",
                                     loose.items[i], loose.items[i]));
    struct words missing = hostlist_subtract(arena, hostlist_names(arena, share->hosts), distinct);
    PB_EACH (Share, other, allotter->need, shares)
        if (other != share)
            missing = hostlist_subtract(arena, missing, hostlist_names(arena, other->hosts));
    if (!missing.count)
        return true;
    for (size_t i = 0; i < allotter->booking->bidder_count; i++) {
        const struct bidder *bidder = &allotter->booking->bidders[i];
        if (!bidder->offer)
            return fail(allotter, "partition_unavailable",
                        arena_printf(arena, "no partition that can book has %s (%s: %s)",
                                     show_hosts(arena, missing), bidder->name, bidder->why_not));
    }
    return fail(
        allotter, "unknown_host",
        arena_printf(arena, "no partition has %s. See 'resv nodes'", show_hosts(arena, missing)));
}

/* Hosts of a retired partition stay in the record, as trouble, until someone changes them. */
static bool keep_retired(struct allotter *allotter, const Share *share)
{
    const Shard *shard = slot_shard(allotter->plan->slot, share->partition);
    if (!shard || allotter->plan->holds_anew)
        return fail(allotter, "partition_unavailable",
                    arena_printf(allotter->core->arena,
                                 "partition %s is retired; leave its hosts out", share->partition));
    add_part(allotter, &(struct bidder){.name = share->partition}, shard->node_count, shard->nodes);
    return true;
}

static bool by_name(struct allotter *allotter)
{
    const struct booking *booking = allotter->booking;
    struct words loose = {0};
    bool fits = true;
    PB_EACH (Share, share, allotter->need, shares)
        if (share->partition[0] && !allot_bidder(booking, share->partition) &&
            !keep_retired(allotter, share))
            return false;
    for (size_t i = 0; i < booking->bidder_count; i++)
        if (need_allows(allotter->need, booking->bidders[i].name) &&
            !from_partition(allotter, &booking->bidders[i], &loose, &fits))
            return false;
    const Share *unplaced = need_share(allotter->need, "");
    if (unplaced && !check_loose(allotter, unplaced, loose))
        return false;
    if (!allotter->plan->part_count)
        return fail(allotter, "does_not_fit", "no partition has such nodes");
    return fits || fail(allotter, "does_not_fit", NULL);
}

static bool place(struct allotter *allotter, bool *complete)
{
    struct plan *plan = allotter->plan;
    plan->parts = NULL;
    plan->part_count = 0;
    plan->failure_code = plan->why = NULL;
    plan->splits = plan->rejoins = false;
    if (need_is_named(allotter->need))
        return by_name(allotter);
    return (plan->keeps_shape ? by_shape : by_count)(allotter, complete);
}

struct allotment allot(struct booking *booking)
{
    struct allotment result = {.placed = true, .complete = true};
    bool any = booking->draft->id[0], hopeless = false;
    for (struct plan *plan = booking->plans; plan < booking->plans + booking->plan_count; plan++) {
        struct allotter allotter = {booking, booking->task.core, plan,
                                    slot_need(booking->draft, plan->slot), false};
        if (place(&allotter, &result.complete)) {
            any = true;
            continue;
        }
        struct plan failed = *plan;
        allotter.hopeful = true;
        bool might_fit = place(&allotter, &result.complete);
        *plan = failed;
        result.complete = false;
        result.placed &= plan->optional;
        result.contended |= might_fit;
        if (!might_fit && !plan->optional)
            hopeless = true;
    }
    result.placed &= any;
    result.contended &= !hopeless;
    return result;
}

#include "placement/allocate.h"

#include "base/hostset.h"
#include "placement/allocate_licenses.h"
#include "placement/allocate_victims.h"
#include "placement/keep_shape.h"
#include "placement/state.h"
#include "plan/placement.h"
#include "plan/record.h"
#include "runtime/peers.h"

struct allocator {
    struct booking *booking;
    struct core *core;
    struct slot_plan *plan;
    const Need *need;
    bool counts_undecided; /* count undecided nodes as free */
};

/* A repair that makes lost claims again leaves the other shards as they are, so that their troubles
 * cannot stop it. So it does with one that was given away. */
static const SlotOffer *offer_of(const struct allocator *allocator, const struct bidder *bidder)
{
    const struct slot_plan *plan = allocator->plan;
    const Shard *shard =
        plan->optional && plan->keeps_hosts ? slot_shard(plan->slot, bidder->name) : NULL;
    return shard && (text_equal(shard->trouble, GIVEN_AWAY) ||
                     !shard_is_lost(allocator->core, shard))
               ? NULL
               : bidders_offer(allocator->booking, plan, bidder);
}

static uint32_t free_in(const struct allocator *allocator, const SlotOffer *offer)
{
    return MIN(offer->free, HOSTS_MAX) +
           (allocator->counts_undecided ? MIN(offer->undecided, HOSTS_MAX) : 0);
}

static bool fail(struct allocator *allocator, char *code, const char *why)
{
    allocator->plan->failure_code = code;
    allocator->plan->why = why ? arena_strdup(allocator->booking->attempts->arena, why) : NULL;
    allocator->plan->part_count = 0;
    return false;
}

static struct license_allocator licensing(const struct allocator *allocator)
{
    return (struct license_allocator){allocator->booking, allocator->plan,
                                      allocator->counts_undecided};
}

static bool fail_for_licenses(struct allocator *allocator)
{
    allocator->plan->lacks_licenses = true;
    return fail(allocator, "does_not_fit", NULL);
}

static struct part *add_part(struct allocator *allocator, const struct bidder *bidder,
                             uint32_t count, const char *hosts)
{
    struct arena *arena = allocator->booking->attempts->arena;
    struct slot_plan *plan = allocator->plan;
    const Shard *shard = slot_shard(plan->slot, bidder->name);
    const SlotOffer *offer = offer_of(allocator, bidder);
    struct part part = {bidder->name, count, arena_strdup(arena, hosts), .unchanged = false};
    if (offer && count > offer->keepable && count <= offer->in_one_queue)
        part.strictness = STRICTNESS_ONE_QUEUE;
    part.unchanged = shard && !plan->holds_again && shard->node_count == count &&
                     (!offer || (!shard_is_absent(shard) && offer->keepable >= count &&
                                 !shard_is_lost(allocator->core, shard)));
    ARENA_PUSH(arena, plan->parts, plan->part_count, part);
    return &plan->parts[plan->part_count - 1];
}

static struct bid bid_of(const struct allocator *allocator, const struct bidder *bidder)
{
    const Shard *shard = slot_shard(allocator->plan->slot, bidder->name);
    const SlotOffer *offer = offer_of(allocator, bidder);
    struct bid bid = {.used = shard != NULL,
                      .preferred = text_equal(bidder->name, allocator->core->self->name)};
    if (!need_allows(allocator->need, bidder->name))
        return (struct bid){0};
    if (!offer) {
        /* A partition that does not answer keeps the shard that it has. */
        bid.free = bid.kept = bid.floor = shard ? shard->node_count : 0;
        return bid;
    }
    bid.free = free_in(allocator, offer);
    uint32_t present = shard ? shard->node_count : 0;
    bid.kept =
        (uint32_t)MIN(MIN(present, bid.free), allocator->counts_undecided
                                                  ? (uint64_t)offer->keepable + offer->undecided
                                                  : offer->keepable);
    bid.floor = MIN(bid.kept, MAX(offer->pinned, (uint32_t)offer->has_jobs));
    return bid;
}

static bool check_kept(struct allocator *allocator, const struct bidder *bidder,
                       const struct bid *bid)
{
    const struct slot_plan *plan = allocator->plan;
    const Shard *shard = slot_shard(plan->slot, bidder->name);
    const SlotOffer *offer = offer_of(allocator, bidder);
    struct arena *arena = allocator->core->arena;
    if (!shard || !need_allows(allocator->need, bidder->name))
        return true;
    if (!offer && plan->holds_again)
        return fail(allocator, "partition_unavailable",
                    arena_printf(arena, bidder->denied ? "%s: %s" : "%s has a shard, but %s",
                                 bidder->name, bidder->why_not));
    if (offer && (plan->keeps_hosts ? bid->kept < MIN(shard->node_count, bid->take) ||
                                          (plan->keeps_count && bid->kept < shard->node_count)
                                    : bid->kept < offer->pinned))
        return fail(allocator, "does_not_fit",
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
static bool place_by_tiers(struct allocator *allocator, struct bid *bids, uint32_t least,
                           uint32_t most, bool *complete)
{
    const struct booking *booking = allocator->booking;
    size_t count = booking->bidder_count;
    const struct bid *whole = arena_memdup(allocator->core->arena, bids, count * sizeof *bids);
    for (uint64_t rank = 0, next;; rank = next) {
        uint64_t free = 0;
        next = rank;
        for (size_t i = 0; i < count; i++) {
            const SlotOffer *offer = offer_of(allocator, &booking->bidders[i]);
            bids[i].free = MAX(bids[i].kept, free_up_to(offer, whole[i].free, rank));
            free += bids[i].free;
            for (size_t k = 0; offer && k < offer->n_tiers; k++)
                if (offer->tiers[k]->rank > rank && (next == rank || offer->tiers[k]->rank < next))
                    next = offer->tiers[k]->rank;
        }
        if (free >= most || next == rank)
            return placement_by_count(bids, count, least, most, allocator->need->spread);
        *complete = false; /* A partition that was not asked may have better nodes. */
        for (size_t i = 0; i < count && (next ^ rank) >> RANK_MINOR_BITS; i++) {
            bids[i].kept = bids[i].free;
            bids[i].used |= bids[i].free > 0;
        }
    }
}

/* For a range of nodes, lowers the maximum to what fits on plain nodes, or else in one queue for
 * each partition, provided that the minimum fits that way. */
static uint32_t preferred_maximum(const struct allocator *allocator, const struct bid *bids,
                                  uint32_t least, uint32_t most)
{
    const struct booking *booking = allocator->booking;
    for (enum strictness strictness = STRICTNESS_PLAIN; strictness && !booking->counts_all;
         strictness--) {
        uint64_t total = 0;
        for (size_t i = 0; i < booking->bidder_count; i++)
            total += MAX(bids[i].kept,
                         bidders_free(booking, allocator->plan, &booking->bidders[i], strictness));
        if (total >= least)
            return (uint32_t)MIN(total, most);
    }
    return most;
}

/* A repair that makes lost claims again changes nothing else, so it leaves the shards of retired
 * partitions for the next. Returns how many nodes they have. */
static uint32_t carry_retired_shards(struct allocator *allocator)
{
    const struct slot_plan *plan = allocator->plan;
    uint32_t nodes = 0;
    PB_EACH (Shard, shard, plan->slot, shards) {
        if (plan->optional && plan->keeps_hosts &&
            !bidders_find(allocator->booking, shard->partition))
            nodes += add_part(allocator, &(struct bidder){.name = shard->partition},
                              shard->node_count, "")
                         ->count;
    }
    return nodes;
}

static bool by_count(struct allocator *allocator, bool *complete)
{
    const struct booking *booking = allocator->booking;
    struct bid *bids = ARENA_ARRAY(allocator->core->arena, struct bid, booking->bidder_count);
    uint32_t least, most, taken = 0, pinned = 0;
    bool fits = true;
    booking_bounds(booking, allocator->plan, &least, &most);
    uint32_t carried = carry_retired_shards(allocator);
    least -= MIN(least, carried);
    most -= MIN(most, carried);
    for (size_t i = 0; i < booking->bidder_count; i++)
        bids[i] = bid_of(allocator, &booking->bidders[i]);
    /* A partition that was not asked may have free nodes. */
    *complete &= !allocate_victims(booking, allocator->plan, bids, least);
    for (size_t i = 0; i < booking->bidder_count; i++) {
        const Share *share = need_share(allocator->need, booking->bidders[i].name);
        pinned += bids[i].floor;
        if (share && bids[i].floor > share->count)
            return fail(allocator, "has_jobs",
                        arena_printf(allocator->core->arena,
                                     "it cannot shrink to %u in %s: %u of its nodes there are "
                                     "needed by its jobs, or do not answer. See 'resv jobs %s'",
                                     share->count, share->partition, bids[i].floor,
                                     booking->draft->id));
        if (share) {
            fits &= placement_by_count(&bids[i], 1, share->count, share->count, false);
            most += share->count;
        }
    }
    PB_EACH (Share, share, allocator->need, shares)
        fits &=
            bidders_find(booking, share->partition) || plan_part(allocator->plan, share->partition);
    if (!allocator->need->n_shares && allocator->need->licenses[0] &&
        !allocate_licenses_choose(licensing(allocator), bids, least, most))
        return fail_for_licenses(allocator);
    if (!allocator->need->n_shares)
        fits = place_by_tiers(allocator, bids, least,
                              preferred_maximum(allocator, bids, least, most), complete);
    for (size_t i = 0; i < booking->bidder_count; i++) {
        bids[i].kept = bid_of(allocator, &booking->bidders[i]).kept;
        if (!check_kept(allocator, &booking->bidders[i], &bids[i]))
            return false;
        /* It is running, and cannot follow its licences to another partition. */
        if (allocator->plan->keeps_hosts && allocator->plan->keeps_count &&
            !allocator->need->n_shares && allocator->need->licenses[0] &&
            bids[i].take < bids[i].kept)
            return fail_for_licenses(allocator);
    }
    if (!fits && pinned > most)
        return fail(
            allocator, "has_jobs",
            arena_printf(allocator->core->arena,
                         "it cannot shrink to %u: %u of its nodes are needed by its jobs, or in "
                         "a partition that does not answer. See 'resv jobs %s'",
                         most, pinned, booking->draft->id));
    if (!fits)
        return fail(allocator, "does_not_fit", NULL);
    for (size_t i = 0; i < booking->bidder_count; i++) {
        if (bids[i].take)
            add_part(allocator, &booking->bidders[i], bids[i].take, "");
        taken += bids[i].take;
    }
    *complete &= taken == most;
    return true;
}

static bool by_shape(struct allocator *allocator, bool *complete)
{
    const struct booking *booking = allocator->booking;
    struct slot_plan *plan = allocator->plan;
    struct placing *placings =
        ARENA_ARRAY(allocator->core->arena, struct placing, booking->bidder_count);
    enum shape_outcome shape_outcome = keep_shape(booking, plan, placings);
    *complete &= shape_outcome == SHAPE_KEPT_IN_PLACE;
    if (shape_outcome == SHAPE_WAITS)
        return fail(allocator, "does_not_fit", NULL);
    if (shape_outcome == SHAPE_SPLITS) {
        plan->splits = true;
        return by_count(allocator, complete) &&
               (keep_shape_suits_jobs(booking, plan) || fail(allocator, "has_jobs", NULL));
    }
    for (size_t i = 0; i < booking->bidder_count; i++) {
        if (!placings[i].count)
            continue;
        struct part *part = add_part(allocator, &booking->bidders[i], placings[i].count, "");
        part->strictness = placings[i].strictness;
        part->unchanged &= !placings[i].changes_queue;
    }
    return true;
}

static char *show_hosts(struct arena *arena, struct hostset hosts)
{
    return text_shorten(arena, hostset_fold(arena, hosts), 200);
}

/* Handles a partition that gave no offer. It keeps a shard that does not change, and maintenance
 * may go ahead without it. */
static bool without_offer(struct allocator *allocator, const struct bidder *bidder,
                          struct hostset named)
{
    struct arena *arena = allocator->core->arena;
    const struct slot_plan *plan = allocator->plan;
    const Shard *shard = slot_shard(plan->slot, bidder->name);
    char *hosts = hostset_fold(arena, named);
    bool is_whole = allocator->need->whole && shard;
    if (shard && (allocator->need->whole || text_equal(hosts, shard->nodes)) &&
        !plan->holds_again) {
        add_part(allocator, bidder, shard->node_count, shard->nodes);
    } else if (bidder->denied && !plan->optional) {
        return fail(allocator, "does_not_fit",
                    arena_printf(arena, "%s: %s", bidder->name, bidder->why_not));
    } else if (allocator->booking->draft->spec->allow_absent || plan->allows_absent ||
               (allocator->need->whole && plan->optional && plan->slot->n_shards)) {
        struct part *part = add_part(allocator, bidder,
                                     is_whole ? shard->node_count : (uint32_t)hostset_count(named),
                                     is_whole ? shard->nodes : hosts);
        part->absent = true;
        part->unchanged = false;
    } else {
        bool maintenance = allocator->booking->draft->spec->kind == KIND__MAINTENANCE;
        return fail(allocator, "partition_unavailable",
                    arena_printf(arena, "%s: %s. Try again when it is back%s", bidder->name,
                                 bidder->why_not, maintenance ? ", or add --allow-absent" : ""));
    }
    return true;
}

/* Hosts that were named for an absent partition may turn out not to exist. That must not keep a
 * repair from the other shards. */
static bool lacks_hosts(struct allocator *allocator, const struct bidder *bidder,
                        struct hostset missing)
{
    struct arena *arena = allocator->booking->attempts->arena;
    const Shard *shard = slot_shard(allocator->plan->slot, bidder->name);
    char *why = arena_printf(arena, "%s has no host %s. See 'resv nodes'", bidder->name,
                             show_hosts(allocator->core->arena, missing));
    if (allocator->booking->caller || !shard || !shard_is_absent(shard))
        return fail(allocator, "unknown_host", why);
    struct part *part = add_part(allocator, bidder, shard->node_count, shard->nodes);
    part->unchanged = true;
    part->why_absent = why;
    return true;
}

/* The hosts that were named without a partition, as the partitions have found them. */
struct loose_hosts {
    struct hostset found, found_twice;
};

/* Adds this partition's part. */
static bool from_partition(struct allocator *allocator, const struct bidder *bidder,
                           struct loose_hosts *loose, bool *fits)
{
    struct arena *arena = allocator->core->arena;
    const Share *share = need_share(allocator->need, bidder->name);
    const SlotOffer *offer = offer_of(allocator, bidder);
    struct hostset named = hostset_parse(arena, share ? share->hosts : "");
    if (!offer)
        return (!share && !allocator->need->whole) || without_offer(allocator, bidder, named);
    struct hostset found = share && text_equal(share->hosts, offer->hosts)
                               ? named
                               : hostset_parse(arena, offer->hosts);
    if (share && share->job[0] && !found.count)
        return fail(allocator, "unknown_job",
                    arena_printf(arena, "%s has no running job %s", bidder->name, share->job));
    struct hostset missing = hostset_minus(arena, named, found);
    if (missing.count)
        return lacks_hosts(allocator, bidder, missing);
    if (offer->pinned && found.count)
        return fail(
            allocator, "has_jobs",
            arena_printf(
                arena,
                "%u of the hosts that it would give up in %s run its jobs. See 'resv jobs %s'",
                offer->pinned, bidder->name, allocator->booking->draft->id));
    struct hostset extra =
        need_share(allocator->need, "") ? hostset_minus(arena, found, named) : (struct hostset){0};
    loose->found_twice =
        hostset_union(arena, loose->found_twice, hostset_and(arena, loose->found, extra));
    loose->found = hostset_union(arena, loose->found, extra);
    *fits &= free_in(allocator, offer) >= hostset_count(found);
    if (found.count || allocator->need->whole)
        add_part(allocator, bidder, (uint32_t)hostset_count(found), offer->hosts);
    return true;
}

static bool check_loose(struct allocator *allocator, const Share *share, struct loose_hosts loose)
{
    struct arena *arena = allocator->core->arena;
    if (loose.found_twice.count) {
        const char *host =
            host_range_name(arena, loose.found_twice.ranges, loose.found_twice.ranges->low);
        return fail(allocator, "ambiguous_host",
                    arena_printf(arena, "several partitions have a host %s; write PARTITION:%s",
                                 host, host));
    }
    struct hostset missing = hostset_minus(arena, hostset_parse(arena, share->hosts), loose.found);
    PB_EACH (Share, other, allocator->need, shares)
        if (other != share)
            missing = hostset_minus(arena, missing, hostset_parse(arena, other->hosts));
    if (!missing.count)
        return true;
    for (size_t i = 0; i < allocator->booking->bidder_count; i++) {
        const struct bidder *bidder = &allocator->booking->bidders[i];
        if (!bidder->offer)
            return fail(allocator, "partition_unavailable",
                        arena_printf(arena, "no partition that can book has %s (%s: %s)",
                                     show_hosts(arena, missing), bidder->name, bidder->why_not));
    }
    return fail(
        allocator, "unknown_host",
        arena_printf(arena, "no partition has %s. See 'resv nodes'", show_hosts(arena, missing)));
}

/* Hosts of a retired partition stay in the record, marked as trouble, until someone changes
 * them. */
static bool keep_retired(struct allocator *allocator, const Share *share)
{
    const Shard *shard = slot_shard(allocator->plan->slot, share->partition);
    if (!shard || allocator->plan->holds_again)
        return fail(allocator, "partition_unavailable",
                    arena_printf(allocator->core->arena,
                                 "partition %s is retired; leave its hosts out", share->partition));
    add_part(allocator, &(struct bidder){.name = share->partition}, shard->node_count,
             shard->nodes);
    return true;
}

static bool by_name(struct allocator *allocator)
{
    const struct booking *booking = allocator->booking;
    struct loose_hosts loose = {0};
    bool fits = true;
    PB_EACH (Share, share, allocator->need, shares)
        if (share->partition[0] && !bidders_find(booking, share->partition) &&
            !keep_retired(allocator, share))
            return false;
    for (size_t i = 0; i < booking->bidder_count; i++)
        if (need_allows(allocator->need, booking->bidders[i].name) &&
            !from_partition(allocator, &booking->bidders[i], &loose, &fits))
            return false;
    const Share *unplaced = need_share(allocator->need, "");
    if (unplaced && !check_loose(allocator, unplaced, loose))
        return false;
    if (!allocator->plan->part_count)
        return fail(allocator, "does_not_fit", "no partition has such nodes");
    return fits || fail(allocator, "does_not_fit", NULL);
}

/* Every partition gets a part, this one first. Those that get no licence lose it again. */
static bool without_nodes(struct allocator *allocator)
{
    const struct booking *booking = allocator->booking;
    for (int is_self = 1; is_self >= 0; is_self--) {
        for (size_t i = 0; i < booking->bidder_count; i++) {
            const struct bidder *bidder = &booking->bidders[i];
            if (text_equal(bidder->name, allocator->core->self->name) != is_self ||
                !need_allows(allocator->need, bidder->name))
                continue;
            if (!offer_of(allocator, bidder) && !check_kept(allocator, bidder, &(struct bid){0}))
                return false;
            add_part(allocator, bidder, 0, "");
        }
    }
    return true;
}

static bool place_nodes(struct allocator *allocator, bool keeps_shape, bool *complete)
{
    struct slot_plan *plan = allocator->plan;
    plan->parts = NULL;
    plan->part_count = 0;
    plan->failure_code = plan->why = NULL;
    plan->splits = plan->rejoins = plan->lacks_licenses = false;
    /* It was not asked, but unlike a retired partition it may well have the nodes still. */
    PB_EACH (Shard, shard, plan->slot, shards)
        if (!peers_find(allocator->core, shard->partition))
            return fail(
                allocator, "partition_unavailable",
                arena_printf(
                    allocator->core->arena,
                    "%s has a shard, but is not in %s's cluster file; copy the newest file there",
                    shard->partition, allocator->core->self->name));
    if (need_is_named(allocator->need))
        return by_name(allocator);
    if (need_has_no_nodes(allocator->need))
        return without_nodes(allocator);
    return (keeps_shape ? by_shape : by_count)(allocator, complete);
}

static bool place(struct allocator *allocator, bool *complete)
{
    const struct slot_plan *plan = allocator->plan;
    if (!place_nodes(allocator, plan->keeps_shape, complete))
        return false;
    if ((!allocator->need->licenses[0] && !slot_licenses(allocator->core->arena, plan->slot)[0]) ||
        allocate_licenses_divide(licensing(allocator)))
        return true;
    /* A repair gives up the shape before it gives up licences. */
    return (plan->keeps_shape && place_nodes(allocator, false, complete) &&
            allocate_licenses_divide(licensing(allocator))) ||
           fail_for_licenses(allocator);
}

static bool has_same_offer(const struct booking *booking, const struct slot_plan *a,
                           const struct slot_plan *b, const struct bidder *bidder)
{
    const SlotOffer *one = bidders_offer(booking, a, bidder),
                    *other = bidders_offer(booking, b, bidder);
    return !one || (text_equal(one->hosts, other->hosts) && one->free == other->free &&
                    one->undecided == other->undecided && one->pinned == other->pinned);
}

/* The new occurrences of a series name the same hosts, and comparing long lists for each of them
 * would take long. */
static bool is_like_previous(const struct booking *booking, const struct slot_plan *plan)
{
    if (plan == booking->plans)
        return false;
    const struct slot_plan *previous = plan - 1;
    bool same = need_is_named(booking->draft->spec->need) &&
                !booking->draft->spec->need->licenses[0] && !plan->slot->has_own_need &&
                !previous->slot->has_own_need && !plan->slot->n_shards &&
                !previous->slot->n_shards && plan->optional == previous->optional &&
                plan->allows_absent == previous->allows_absent;
    for (size_t i = 0; same && i < booking->bidder_count; i++)
        same = has_same_offer(booking, plan, previous, &booking->bidders[i]);
    return same;
}

struct allocation allocate(struct booking *booking)
{
    struct allocation result = {.placed = true, .complete = true};
    bool any = booking->draft->id[0], hopeless = false;
    for (struct slot_plan *plan = booking->plans; plan < booking->plans + booking->plan_count;
         plan++) {
        struct allocator allocator = {booking, booking->task.core, plan,
                                      slot_need(booking->draft, plan->slot), false};
        if (is_like_previous(booking, plan)) {
            plan->parts = plan[-1].parts;
            plan->part_count = plan[-1].part_count;
            plan->failure_code = plan[-1].failure_code;
            plan->why = plan[-1].why;
            continue;
        }
        if (place(&allocator, &result.complete)) {
            any = true;
            continue;
        }
        struct slot_plan failed = *plan;
        allocator.counts_undecided = true;
        bool might_fit = place(&allocator, &result.complete);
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

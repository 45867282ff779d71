#include "nodes/capacity_demand.h"

#include "base/hash.h"
#include "nodes/lead_time.h"
#include "nodes/pool_failures.h"
#include "partition/partition.h"
#include "paxos/register.h"
#include "runtime/peers.h"

/* While bookings change, they are counted at most this many times in a poll interval. */
#define COUNTS_PER_POLL 10

static int64_t horizon(const struct core *core, const struct pool_state *pool)
{
    return core->clock->now + MAX(pool->config->capacity_ahead, lead_time_of_pool(pool));
}

static bool is_near(const struct core *core, const struct pool_state *pool,
                    const struct occupant *claim)
{
    return claim->start <= core->clock->now + lead_time_of_pool(pool);
}

static bool keep_if_new(nodeset **kept, const nodeset *nodes)
{
    if (*kept && roaring_bitmap_equals(*kept, nodes))
        return false;
    nodeset_free(*kept);
    *kept = nodeset_keep(nodes);
    return true;
}

/* Returns whether anything has changed. */
static bool find_instances(struct core *core, struct pool_state *pool)
{
    struct capacity *capacity = &pool->capacity;
    nodeset *inside = nodeset_new(core->arena), *outside = nodeset_new(core->arena);
    for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        if (node->capacity && text_equal(node->capacity, text_or_empty(capacity->id)))
            roaring_bitmap_add(inside, node->number);
        else if (node->stage && node->stage != STORED_INSTANCE__STAGE__STOPPING &&
                 node->reservation)
            roaring_bitmap_add(outside, node->number);
    }
    bool has_changed = keep_if_new(&capacity->inside, inside);
    return keep_if_new(&capacity->outside, outside) || has_changed;
}

/* Only an operator can make the site's capacity reservation larger or longer. */
static void note_shortfall(struct core *core, struct pool_state *pool, struct occupants claims)
{
    const struct capacity *capacity = &pool->capacity;
    char *why = "";
    for (size_t i = 0; i < claims.count && !why[0] && !capacity_error(capacity)[0]; i++)
        if (!roaring_bitmap_intersect(claims.items[i]->nodes, capacity->outside) ||
            claims.items[i]->start > core->clock->now)
            capacity_assurance(core, pool, claims.items[i], &why);
    pool_failures_note(core, pool, &pool->capacity.shortfall,
                       why[0] ? arena_printf(core->arena, "a booking is not assured: %s", why)
                              : "");
}

/* An instance cannot move into the reservation, so a place for it would be paid for in vain. */
static void count_wanted(struct core *core, struct pool_state *pool)
{
    struct capacity *capacity = &pool->capacity;
    int64_t now = core->clock->now, until = horizon(core, pool);
    nodeset *near = nodeset_new(core->arena), *booked = nodeset_copy(core->arena, capacity->inside);
    struct occupants all = calendar_on_nodes(core->arena, partition_calendar(core), pool->table);
    struct occupants claims = {all.items, 0};
    uint64_t hash = hash_numbers(0,
                                 (int64_t[]){pool_is_halted(pool), capacity->count, capacity->end,
                                             capacity->is_active, capacity->is_listed},
                                 5);
    capacity->wanted_until = 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct occupant *claim = all.items[i];
        if (claim->use != USE_COMMITTED || claim->maintenance || claim->start > until ||
            claim->end <= now)
            continue;
        claims.items[claims.count++] = all.items[i];
        nodeset_add_all(is_near(core, pool, claim) ? near : booked, claim->nodes);
        capacity->wanted_until = MAX(capacity->wanted_until, claim->end);
        hash +=
            hash_numbers(0, (int64_t[]){claim->start, claim->end, nodeset_count(claim->nodes)}, 3);
    }
    nodeset_remove_all(near, capacity->outside);
    nodeset_add_all(booked, near);
    uint32_t count = (uint32_t)roaring_bitmap_and_cardinality(booked, pool->table);
    /* With too few places, each booking bears on the others. */
    bool is_short = count > capacity->count || pool_is_halted(pool);
    if (hash != capacity->bookings_hash && (is_short || capacity->was_short))
        partition_review_claims(core, pool->table, now, TIME_FOREVER);
    else if (count && capacity->horizon && capacity->horizon < until)
        partition_review_claims(core, pool->table, capacity->horizon, until + 1);
    capacity->wanted = pool->config->reserves_capacity && !pool_is_halted(pool) ? count : 0;
    if (hash != capacity->bookings_hash && pool->config->site_capacity[0])
        note_shortfall(core, pool, claims);
    capacity->bookings_hash = hash;
    capacity->was_short = is_short;
    capacity->horizon = until;
    capacity->counted_at = core->clock->now_ms;
    capacity->is_stale = false;
}

void capacity_demand_review(struct core *core, struct pool_state *pool)
{
    struct capacity *capacity = &pool->capacity;
    bool have_moved = find_instances(core, pool);
    if (have_moved)
        partition_review_claims(core, pool->table, core->clock->now,
                                core->clock->now + lead_time_of_pool(pool) + 1);
    if (have_moved || !capacity->counted_at ||
        core->clock->now_ms - capacity->counted_at >=
            (int64_t)pool->config->poll_ms / (capacity->is_stale ? COUNTS_PER_POLL : 1))
        count_wanted(core, pool);
}

const char *capacity_error(const struct capacity *capacity)
{
    return capacity->call_error.text[0]   ? capacity->call_error.text
           : capacity->list_error.text[0] ? capacity->list_error.text
                                          : capacity->stall_error.text;
}

static int64_t booked_at(struct core *core, const struct occupant *claim)
{
    struct entry *entry = entry_find(core, claim->holder);
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    return record && record->n_history ? record->history[0]->at : TIME_FOREVER;
}

/* Within one second, a peer's shorter id is its earlier one. */
static bool is_earlier(struct core *core, const struct occupant *other,
                       const struct occupant *claim)
{
    int64_t order = booked_at(core, other) - booked_at(core, claim);
    order = order ? order : (int64_t)strlen(other->holder) - (int64_t)strlen(claim->holder);
    order = order ? order : strcmp(other->holder, claim->holder);
    return order ? order < 0 : other->slot < claim->slot;
}

/* The places that go to others at some time in the claim's window: to those that were booked before
 * it, and to instances that are inside already. */
static uint32_t count_taken(struct core *core, const struct pool_state *pool,
                            const struct occupant *claim)
{
    int64_t lead = lead_time_of_pool(pool);
    nodeset *taken = nodeset_new(core->arena);
    struct occupants around =
        calendar_during(core->arena, partition_calendar(core),
                        MAX(claim->start - lead, core->clock->now), claim->end + lead);
    for (size_t i = 0; i < around.count; i++)
        if (around.items[i]->use == USE_COMMITTED && !around.items[i]->maintenance &&
            roaring_bitmap_intersect(around.items[i]->nodes, pool->table) &&
            is_earlier(core, around.items[i], claim))
            nodeset_add_all(taken, around.items[i]->nodes);
    if (is_near(core, pool, claim) && pool->capacity.inside) {
        nodeset_add_all(taken, pool->capacity.inside);
        nodeset_remove_all(taken, pool->capacity.outside);
    }
    nodeset_remove_all(taken, claim->nodes);
    return (uint32_t)roaring_bitmap_and_cardinality(taken, pool->table);
}

uint32_t capacity_left_for(struct core *core, const struct pool_state *pool,
                           const struct occupant *claim)
{
    uint32_t used = count_taken(core, pool, claim) +
                    (uint32_t)roaring_bitmap_and_cardinality(claim->nodes, pool->capacity.inside);
    return pool->capacity.count - MIN(pool->capacity.count, used);
}

Shard__Assurance capacity_assurance(struct core *core, const struct pool_state *pool,
                                    const struct occupant *claim, char **why)
{
    const struct capacity *capacity = &pool->capacity;
    bool is_own = pool->config->reserves_capacity, is_there = capacity->id && capacity->is_active;
    if (!is_own && !pool->config->site_capacity[0])
        return SHARD__ASSURANCE__NOT_RESERVED;
    if (is_own ? claim->start > horizon(core, pool) : capacity->may_exist)
        return SHARD__ASSURANCE__PENDING;
    const nodeset *nodes = nodeset_and(core->arena, claim->nodes, pool->table);
    bool has_begun = is_near(core, pool, claim) && capacity->inside,
         is_outside = has_begun && roaring_bitmap_intersect(nodes, capacity->outside),
         lasts = is_there && (!capacity->end || capacity->end >= claim->end);
    if (lasts && has_begun && roaring_bitmap_is_subset(nodes, capacity->inside))
        return SHARD__ASSURANCE__ASSURED;
    uint32_t needed = lasts ? count_taken(core, pool, claim) + nodeset_count(nodes) : 0;
    bool fits = lasts && needed <= capacity->count;
    if (is_own && !fits && core->config->policy->observes)
        *why =
            arena_printf(core->arena, "%s only observes, and reserves nothing", core->self->name);
    else if (is_own && pool_is_halted(pool))
        *why = arena_printf(core->arena, "pool %s has stopped starting instances", pool->name);
    else if (is_outside && (is_own || fits))
        *why = "some of its instances run outside the capacity reservation";
    else if (fits)
        return SHARD__ASSURANCE__ASSURED;
    else if (capacity_error(capacity)[0])
        *why = arena_printf(core->arena, "pool %s, %s", pool->name, capacity_error(capacity));
    else if (is_own || (!is_there && !capacity->is_listed))
        return SHARD__ASSURANCE__PENDING;
    else
        *why = arena_printf(
            core->arena, "the capacity reservation %s %s", pool->config->site_capacity,
            lasts      ? arena_printf(core->arena, "has room for %u, and %u nodes are booked then",
                                      capacity->count, needed)
            : is_there ? "ends too early"
                       : "is not active");
    return SHARD__ASSURANCE__REFUSED;
}

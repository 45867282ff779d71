#include "nodes/capacity.h"

#include "base/quantity.h"
#include "nodes/capacity_demand.h"
#include "nodes/pool_failures.h"
#include "partition/observe.h"
#include "partition/partition.h"
#include "runtime/identity.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"

/* It ends by itself this long after the last booking. */
#define END_MARGIN HOUR
/* A call that has failed is made again after this many of the pool's poll intervals. */
#define RETRY_POLLS 3
/* Launches wait for it for one call and this many poll intervals. */
#define STALL_POLLS 6

static bool is_sites(const struct pool_state *pool)
{
    return pool->config->site_capacity[0] && !pool->capacity.may_exist;
}

static uint32_t count_used(const struct pool_state *pool)
{
    uint32_t used = 0;
    for (const struct cloud_node *node = pool->nodes; node && pool->capacity.id;
         node = node->hh.next)
        used += node->capacity && text_equal(node->capacity, pool->capacity.id);
    return used;
}

/* The claims on the pool's nodes then say anew whether they are assured. */
static void review_claims(struct core *core, const struct pool_state *pool, int64_t from,
                          int64_t until)
{
    if (pool->table)
        partition_review_claims(core, pool->table, from, until);
}

static void set_error(struct core *core, struct pool_state *pool, struct error *error,
                      const char *text)
{
    bool had_error = error->text[0];
    pool_failures_note(core, pool, error,
                       text[0] ? arena_printf(core->arena, "its capacity reservation: %s", text)
                               : "");
    if (had_error != (text[0] != '\0'))
        review_claims(core, pool, core->clock->now, TIME_FOREVER);
}

/* With NULL, it has none any more. */
static void take(struct core *core, struct pool_state *pool, const Capacity *seen)
{
    struct capacity *capacity = &pool->capacity;
    const Capacity none = CAPACITY__INIT;
    seen = seen ? seen : &none;
    bool is_alike = text_equal(text_or_empty(capacity->id), seen->id) &&
                    capacity->count == seen->count && capacity->is_active == seen->is_active;
    if (is_alike && capacity->end == seen->end)
        return;
    review_claims(core, pool,
                  is_alike ? MAX(MIN(capacity->end, seen->end), core->clock->now)
                           : core->clock->now,
                  TIME_FOREVER);
    text_keep(&capacity->id, seen->id);
    text_keep(&capacity->token, NULL);
    capacity->count = seen->count;
    capacity->end = seen->end;
    capacity->is_active = seen->is_active;
    pool_state_save_capacity(core, pool, LAZY);
}

static void call(struct core *core, struct pool_state *pool, CloudCall__Action action,
                 Capacity wanted)
{
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    request->token = wanted.id[0] ? "" : pool->capacity.token;
    *request->capacity = wanted;
    pool->capacity.is_calling = true;
    pool_state_call(core, pool, request, action);
}

static Capacity sized(char *id, uint32_t count, int64_t end)
{
    Capacity capacity = CAPACITY__INIT;
    capacity.id = id;
    capacity.count = count;
    capacity.end = MIN(end, TIME_MAX);
    return capacity;
}

/* A call whose outcome is unknown is repeated as it was. */
static void create(struct core *core, struct pool_state *pool)
{
    struct capacity *capacity = &pool->capacity;
    if (!capacity->token) {
        text_keep(&capacity->token, pool_state_new_token(core));
        capacity->count = capacity->wanted;
        capacity->end = MIN(capacity->wanted_until + END_MARGIN, TIME_MAX);
        capacity->may_exist = true;
        pool_state_save_capacity(core, pool, URGENT);
    }
    call(core, pool, CLOUD_CALL__ACTION__RESERVE, sized("", capacity->count, capacity->end));
}

/* Returns whether it has made a call. More time comes before more places, which may be refused. */
static bool adjust(struct core *core, struct pool_state *pool)
{
    struct capacity *capacity = &pool->capacity;
    /* A booking may only seem to be over, or to be missing. */
    bool may_shrink = core->clock->passed >= core->clock->now && !identity_awaits_claims(core) &&
                      peers_have_answered(core);
    uint32_t count = pool->config->reserves_capacity ? MAX(capacity->wanted, count_used(pool)) : 0;
    int64_t end = MAX(capacity->wanted_until, core->clock->now) + END_MARGIN;
    bool ends_early = capacity->end && capacity->end < MIN(end - END_MARGIN / 2, TIME_MAX);
    bool ends_late = capacity->end > end + END_MARGIN;
    if (!count && may_shrink)
        call(core, pool, CLOUD_CALL__ACTION__RELEASE, sized(capacity->id, 0, 0));
    else if (count && ends_early)
        call(core, pool, CLOUD_CALL__ACTION__RESERVE, sized(capacity->id, capacity->count, end));
    else if (count > capacity->count || (may_shrink && (count < capacity->count || ends_late)))
        call(core, pool, CLOUD_CALL__ACTION__RESERVE,
             sized(capacity->id, count, may_shrink ? end : MAX(end, capacity->end)));
    return capacity->is_calling;
}

static bool has_stalled(const struct core *core, const struct pool_state *pool)
{
    return core->clock->now_ms - pool->capacity.lacking_since >
           (int64_t)(STALL_POLLS * pool->config->poll_ms + pool->config->call_timeout_ms);
}

/* A cloud may accept a call, and then not do it. */
static void note_if_lacking(struct core *core, struct pool_state *pool)
{
    struct capacity *capacity = &pool->capacity;
    bool lacks = capacity->wanted > (capacity->id && capacity->is_active ? capacity->count : 0) &&
                 !core->config->policy->observes;
    capacity->lacking_since = !lacks                    ? 0
                              : capacity->lacking_since ? capacity->lacking_since
                                                        : core->clock->now_ms;
    set_error(core, pool, &capacity->stall_error,
              lacks && capacity->is_accepted && has_stalled(core, pool)
                  ? "the cloud has accepted the request, but has not made the room"
                  : "");
}

void capacity_review(struct core *core, struct pool_state *pool)
{
    struct capacity *capacity = &pool->capacity;
    if (!pool->config->reserves_capacity && !pool->config->site_capacity[0] && !capacity->may_exist)
        return;
    if (pool->config->site_capacity[0] && capacity->may_exist && !capacity->id &&
        !capacity->token && !capacity->surplus && !capacity->is_calling) {
        capacity->may_exist = capacity->is_listed = false;
        pool->list_at = 0;
        pool_state_save_capacity(core, pool, LAZY);
    }
    capacity_demand_review(core, pool);
    note_if_lacking(core, pool);
    bool would_reserve = core->config->policy->observes && capacity->wanted > capacity->count;
    if (would_reserve && !capacity->is_logged_as_observed)
        observe_log(core, arena_printf(core->arena, "reserve capacity for %u nodes of pool %s",
                                       capacity->wanted, pool->name));
    capacity->is_logged_as_observed = would_reserve;
    if (is_sites(pool))
        return;
    if (capacity->is_calling || !capacity->is_listed || core->config->policy->observes ||
        core->clock->now_ms < capacity->call_at)
        return;
    if (capacity->surplus)
        call(core, pool, CLOUD_CALL__ACTION__RELEASE, sized(capacity->surplus, 0, 0));
    else if (!capacity->id && capacity->wanted)
        create(core, pool);
    else if (!capacity->id || !adjust(core, pool))
        set_error(core, pool, &capacity->call_error, "");
}

void capacity_add_to_call(const struct pool_state *pool, CloudCall *request)
{
    request->lists_capacity = pool->config->reserves_capacity || pool->config->site_capacity[0] ||
                              pool->capacity.may_exist;
    request->capacity->id = is_sites(pool) ? pool->config->site_capacity : "";
}

/* Others may use it too, so what counts is what is free, and what this pool has in it. */
static void take_sites(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    Capacity seen = answer->n_capacities ? *answer->capacities[0] : sized("", 0, 0);
    seen.count = MIN(seen.count, seen.available + count_used(pool));
    take(core, pool, &seen);
}

void capacity_on_listed(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    struct capacity *capacity = &pool->capacity;
    set_error(core, pool, &capacity->list_error, answer->capacity_error);
    if (!answer->call->lists_capacity && capacity->id && !capacity->may_exist)
        take(core, pool, NULL);
    if (!answer->call->lists_capacity || answer->capacity_error[0] || capacity->is_calling ||
        pool->listing_since < capacity->called_at ||
        !text_equal(answer->call->capacity->id, is_sites(pool) ? pool->config->site_capacity : ""))
        return;
    if (!capacity->is_listed)
        review_claims(core, pool, core->clock->now, TIME_FOREVER);
    capacity->is_listed = true;
    if (is_sites(pool)) {
        take_sites(core, pool, answer);
        return;
    }
    bool is_settled = pool->listing_since >= capacity->settles_at;
    const Capacity *own = NULL, *other = NULL;
    PB_EACH (Capacity, seen, answer, capacities) {
        if (seen->is_unfit && text_equal(seen->id, text_or_empty(capacity->id)))
            take(core, pool, NULL);
        if (capacity->may_exist && text_equal(seen->id, text_or_empty(capacity->id)))
            own = seen;
        else if (!seen->has_ended &&
                 (is_settled || !text_equal(seen->id, text_or_empty(capacity->released))))
            other = seen;
    }
    if (own ? own->has_ended : is_settled && capacity->id)
        take(core, pool, NULL);
    else if (own && (is_settled || !capacity->is_answered))
        take(core, pool, own);
    bool may_exist =
        other || capacity->id ||
        (capacity->may_exist && (!is_settled || (capacity->token && capacity->wanted)));
    if (may_exist != capacity->may_exist) {
        capacity->may_exist = may_exist;
        text_keep(&capacity->token, NULL);
        pool_state_save_capacity(core, pool, LAZY);
    }
    text_keep(&capacity->surplus, other && (capacity->id || other->is_unfit) ? other->id : NULL);
    if (other && !capacity->surplus)
        take(core, pool, other);
}

static void on_released(struct core *core, struct pool_state *pool, const char *id)
{
    struct capacity *capacity = &pool->capacity;
    path_note(core, PATH_CAPACITY_RELEASED);
    outbox_log(core, LOG_LEVEL_INFO, "pool %s: released the capacity reservation %s", pool->name,
               id);
    text_keep(&capacity->released, id);
    text_keep(&capacity->surplus, NULL);
    if (text_equal(id, text_or_empty(capacity->id)))
        take(core, pool, NULL);
}

void capacity_on_answer(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    struct capacity *capacity = &pool->capacity;
    const CloudCall *request = answer->call;
    const Capacity *made = answer->n_capacities ? answer->capacities[0] : NULL;
    CloudAnswer__Outcome outcome = answer->outcome;
    capacity->is_calling = false;
    capacity->called_at = core->clock->now_ms;
    if (!pool->config)
        return;
    bool is_done = outcome == CLOUD_ANSWER__OUTCOME__DONE,
         may_pass = outcome == CLOUD_ANSWER__OUTCOME__THROTTLED ||
                    outcome == CLOUD_ANSWER__OUTCOME__UNKNOWN ||
                    outcome == CLOUD_ANSWER__OUTCOME__UNREACHED;
    int64_t poll_ms = (int64_t)pool->config->poll_ms;
    capacity->may_pass = may_pass;
    capacity->is_accepted = is_done;
    capacity->is_answered = is_done && made && made->is_active;
    /* A listing that overlaps a call is ignored, so the next call waits for one. */
    if (request->action == CLOUD_CALL__ACTION__RESERVE && request->capacity->id[0] &&
        !capacity->is_answered)
        capacity->is_listed = false;
    capacity->settles_at = core->clock->now_ms + (int64_t)pool->config->settle_ms;
    capacity->call_at = core->clock->now_ms + (capacity->is_answered ? 0
                                               : is_done || may_pass ? poll_ms
                                                                     : RETRY_POLLS * poll_ms);
    set_error(core, pool, &capacity->call_error,
              is_done          ? ""
              : answer->why[0] ? answer->why
                               : "the call has failed");
    if (is_done && request->action == CLOUD_CALL__ACTION__RELEASE) {
        on_released(core, pool, request->capacity->id);
    } else if (is_done && made && !made->has_ended) {
        path_note(core, PATH_CAPACITY_RESERVED);
        outbox_log(core, LOG_LEVEL_INFO, "pool %s: the capacity reservation %s is for %u instances",
                   pool->name, made->id, request->capacity->count);
        take(core, pool, made);
    } else if (!may_pass) {
        text_keep(&capacity->token, NULL);
        text_keep(&capacity->surplus, NULL);
    }
}

bool capacity_is_awaited(const struct core *core, const struct pool_state *pool)
{
    const struct capacity *capacity = &pool->capacity;
    if (is_sites(pool))
        return !capacity->is_listed && !capacity->list_error.text[0];
    return pool->config->reserves_capacity &&
           (capacity->may_pass || !capacity_error(capacity)[0]) &&
           (capacity->is_stale || (capacity->lacking_since && !has_stalled(core, pool)));
}

uint32_t capacity_room(const struct core *core, const struct pool_state *pool)
{
    const struct capacity *capacity = &pool->capacity;
    bool is_usable = capacity->id && capacity->is_active &&
                     core->clock->now_ms >= capacity->avoided_until &&
                     (pool->config->reserves_capacity || is_sites(pool));
    return is_usable ? capacity->count - MIN(capacity->count, count_used(pool)) : 0;
}

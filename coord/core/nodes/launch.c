#include "nodes/launch.h"

#include "base/hostlist.h"
#include "nodes/capacity.h"
#include "nodes/capacity_demand.h"
#include "nodes/lead_time.h"
#include "nodes/pool_failures.h"
#include "partition/polling.h"
#include "runtime/outbox.h"

/* An instance type that is unavailable is skipped for this many of the pool's poll intervals. */
#define PAUSE_POLLS 6
/* A batch's host list goes into a tag. */
#define BATCH_LENGTH_MAX 250

/* `full_at` is when the bucket will have all its tokens again. */
static uint32_t tokens_left(const RateLimit *limit, int64_t full_at, int64_t now_ms)
{
    if (!limit->every_ms)
        return UINT32_MAX;
    int64_t missing = (MAX(full_at - now_ms, 0) + limit->every_ms - 1) / limit->every_ms;
    return (uint32_t)MAX(limit->burst - missing, 0);
}

static void take_tokens(const RateLimit *limit, int64_t *full_at, int64_t now_ms, size_t count)
{
    *full_at = MAX(*full_at, now_ms) + (int64_t)count * limit->every_ms;
}

/* After a failed call, one is tried at a time until one succeeds. */
static bool may_call(const struct core *core, const struct pool_state *pool)
{
    uint32_t most = pool->backoff_ms || pool->shortage_kind ? 1 : pool->config->calls_at_once;
    return core->clock->now_ms >= pool->call_at && pool->starting < most &&
           tokens_left(pool->config->calls, pool->calls_full_at, core->clock->now_ms);
}

static void call(struct core *core, struct pool_state *pool, struct cloud_nodes nodes)
{
    const struct cloud_node *first = nodes.items[0];
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    request->token = first->token;
    request->batch = text_or_empty(first->batch);
    request->capacity->id = text_or_empty(first->capacity);
    request->choice = MIN(first->choice, (uint32_t)pool->config->n_choices - 1);
    for (size_t i = 0; i < nodes.count; i++) {
        PB_ADD(core->arena, request, instances, PB_NEW(core->arena, instance));
        request->instances[i]->node = pb_text(nodes.items[i]->name);
        nodes.items[i]->calling = true;
        nodes.items[i]->called_at = core->clock->now_ms;
    }
    pool->starting++;
    take_tokens(pool->config->calls, &pool->calls_full_at, core->clock->now_ms, 1);
    path_note_if(core, PATH_BATCH_STARTED, nodes.count > 1);
    pool_state_call(core, pool, request, CLOUD_CALL__ACTION__START);
}

static struct cloud_nodes nodes_of_batch(struct core *core, const struct pool_state *pool,
                                         const char *batch)
{
    struct words names = hostlist_names(core->arena, batch);
    struct cloud_nodes nodes = {0};
    for (size_t i = 0; i < names.count; i++)
        ARENA_PUSH(core->arena, nodes.items, nodes.count,
                   pool_state_find_node(pool, names.items[i]));
    return nodes;
}

/* Leaves out nodes at the end until their list is short enough. Returns NULL for a single node. */
static char *fold_batch(struct core *core, struct cloud_nodes *nodes)
{
    for (; nodes->count > 1; nodes->count /= 2) {
        struct words names = {0};
        for (size_t i = 0; i < nodes->count; i++)
            words_add(core->arena, &names, nodes->items[i]->name);
        char *batch = hostlist_fold(core->arena, names, HOSTLIST_SHORT);
        if (strlen(batch) <= BATCH_LENGTH_MAX)
            return batch;
    }
    return NULL;
}

/* Returns how many of the nodes it has started. */
static size_t begin(struct core *core, struct pool_state *pool, struct cloud_nodes nodes,
                    const char *capacity)
{
    const char *batch = fold_batch(core, &nodes), *token = pool_state_new_token(core);
    nodes = batch ? nodes_of_batch(core, pool, batch) : nodes;
    for (size_t i = 0; i < nodes.count; i++) {
        struct cloud_node *node = nodes.items[i];
        node->stage = STORED_INSTANCE__STAGE__STARTING;
        node->choice = pool_first_choice(core, pool);
        text_keep(&node->token, token);
        text_keep(&node->batch, batch);
        text_keep(&node->capacity, capacity);
        node->launched_ms = core->clock->wall_ms;
        node->launched_in_round = pool->round;
        node->last_alive_at = core->clock->now_ms;
        node->launch_poll = polling_status(core).polls + 1;
        pool_state_save_node(core, node, URGENT);
    }
    take_tokens(pool->config->launches, &pool->launches_full_at, core->clock->now_ms, nodes.count);
    call(core, pool, nodes);
    return nodes.count;
}

/* Only reserved nodes go into the capacity reservation, which has `room` for them. */
static void launch_some(struct core *core, struct pool_state *pool, struct cloud_nodes nodes,
                        uint32_t batch_max, uint32_t room)
{
    while (nodes.count && may_call(core, pool)) {
        size_t count =
            MIN(MIN(nodes.count, batch_max),
                tokens_left(pool->config->launches, pool->launches_full_at, core->clock->now_ms));
        if (!count)
            return;
        count =
            begin(core, pool, (struct cloud_nodes){nodes.items, room ? MIN(count, room) : count},
                  room ? pool->capacity.id : NULL);
        room -= (uint32_t)MIN(count, room);
        nodes = (struct cloud_nodes){nodes.items + count, nodes.count - count};
    }
}

/* With too few places, one booking goes at each review, and takes only those that are its own. */
static void launch_by_claim(struct core *core, struct pool_state *pool, struct cloud_nodes nodes,
                            uint32_t batch_max, uint32_t room)
{
    struct cloud_nodes own = {0};
    for (size_t i = 0; i < nodes.count; i++)
        if (!room || nodes.items[i]->claim == nodes.items[0]->claim)
            ARENA_PUSH(core->arena, own.items, own.count, nodes.items[i]);
    if (room && own.count)
        room = MIN(room, capacity_left_for(core, pool, own.items[0]->claim));
    if (room >= own.count || !capacity_is_awaited(core, pool))
        launch_some(core, pool, own, batch_max, room);
}

static bool awaits_boot(const struct pool_state *pool)
{
    const struct cloud_node *node = pool->nodes;
    while (node && (!node->stage || node->booted || node->replace_reason ||
                    node->stage == STORED_INSTANCE__STAGE__STOPPING))
        node = node->hh.next;
    return node;
}

/* The fault may be one node's own, so a failing pool tries another each time. */
static size_t choose_trial(const struct pool_state *pool, struct cloud_nodes nodes)
{
    for (size_t i = 0; i < nodes.count; i++)
        if (!nodes.items[i]->failed)
            return i;
    return pool->round % nodes.count;
}

void launch_nodes(struct core *core, struct pool_state *pool, struct cloud_nodes nodes)
{
    if (!nodes.count || !pool_has_choice(core, pool) ||
        (pool_is_failing(pool) && awaits_boot(pool)))
        return;
    struct cloud_nodes reserved = {0}, asked = {0};
    if (pool_is_failing(pool))
        nodes = (struct cloud_nodes){&nodes.items[choose_trial(pool, nodes)], 1};
    for (size_t i = 0; i < nodes.count; i++) {
        struct cloud_nodes *kind = nodes.items[i]->reservation ? &reserved : &asked;
        ARENA_PUSH(core->arena, kind->items, kind->count, nodes.items[i]);
    }
    uint32_t batch_max = nodes.count > pool->config->calls_at_once ? MAX(pool->batch_max, 1) : 1;
    uint32_t room = pool_first_choice(core, pool) ? 0 : capacity_room(core, pool);
    if (room >= reserved.count && !pool->capacity.was_short)
        launch_some(core, pool, reserved, batch_max, room);
    else
        launch_by_claim(core, pool, reserved, batch_max, room);
    launch_some(core, pool, asked, batch_max, 0);
}

/* The call would start all its nodes, so it is safe only while they all still go by its token. */
void launch_again(struct core *core, struct cloud_node *node)
{
    if (!may_call(core, node->pool))
        return;
    struct cloud_nodes nodes = node->batch ? nodes_of_batch(core, node->pool, node->batch)
                                           : (struct cloud_nodes){&node, 1};
    bool is_whole = nodes.count > 0;
    for (size_t i = 0; i < nodes.count; i++) {
        const struct cloud_node *other = nodes.items[i];
        is_whole &= other && other->stage && other->stage != STORED_INSTANCE__STAGE__STOPPING &&
                    !other->calling && !other->replace_reason &&
                    text_equal(text_or_empty(other->token), node->token);
    }
    if (is_whole) {
        call(core, node->pool, nodes);
        return;
    }
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i])
            nodes.items[i]->is_spent |=
                text_equal(text_or_empty(nodes.items[i]->token), node->token);
    node->is_spent = true;
}

static void on_started(struct core *core, struct cloud_node *node, const Instance *instance)
{
    struct pool_state *pool = node->pool;
    path_note(core, PATH_INSTANCE_STARTED);
    if (instance && node->stage != STORED_INSTANCE__STAGE__STOPPING)
        pool_state_note_instance(core, node, instance);
    node->stage = MAX(node->stage, STORED_INSTANCE__STAGE__STARTED);
    node->listed_at = core->clock->now_ms;
    node->failed &= pool->failed_boots > 0;
    pool_state_save_node(core, node, LAZY);
    pool->list_at = pool->config->has_tokens ? pool->list_at : 0; /* to learn its address */
}

/* If the capacity reservation was the cause, the open market may still have the type. */
static void on_refused(struct core *core, struct cloud_node *node, const CloudAnswer *answer)
{
    struct pool_state *pool = node->pool;
    int64_t until = core->clock->now_ms + PAUSE_POLLS * (int64_t)pool->config->poll_ms;
    if (node->capacity) {
        pool->capacity.avoided_until = until;
    } else {
        pool->paused_until[node->choice] = until;
        pool->is_launch_refused = answer->outcome == CLOUD_ANSWER__OUTCOME__REFUSED;
        error_set(&pool->refusal, "%s",
                  answer->why[0] ? answer->why : "it started fewer instances than were asked for");
        node->failed = true;
    }
    pool_state_clear_node(core, node);
}

static void on_failed(struct core *core, struct cloud_node *node, const CloudAnswer *answer)
{
    CloudAnswer__Outcome outcome = answer->outcome;
    path_note_if(core, PATH_START_UNKNOWN, outcome == CLOUD_ANSWER__OUTCOME__UNKNOWN);
    node->may_have_started |=
        outcome == CLOUD_ANSWER__OUTCOME__UNKNOWN || outcome == CLOUD_ANSWER__OUTCOME__TOKEN_SPENT;
    node->is_spent |=
        outcome ==
        CLOUD_ANSWER__OUTCOME__TOKEN_SPENT; /* The listing will show what became of it. */
    if (node->stage != STORED_INSTANCE__STAGE__STARTING)
        return;
    if (outcome == CLOUD_ANSWER__OUTCOME__DONE || outcome == CLOUD_ANSWER__OUTCOME__NO_CAPACITY ||
        (outcome == CLOUD_ANSWER__OUTCOME__REFUSED && !node->may_have_started))
        on_refused(core, node, answer);
    else if (!node->may_have_started)
        pool_state_clear_node(core, node);
    if (!node->stage) /* What was not started does not count against the cloud's rate. */
        node->pool->launches_full_at -= node->pool->config->launches->every_ms;
}

static const Instance *instance_for(const CloudAnswer *answer, size_t index)
{
    const char *node = answer->call->instances[index]->node;
    for (size_t i = 0; i < answer->n_instances; i++)
        if (text_equal(answer->instances[(index + i) % answer->n_instances]->node, node))
            return answer->instances[(index + i) % answer->n_instances];
    return NULL;
}

void launch_on_answer(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    const CloudCall *request = answer->call;
    const Pool *config = pool->config;
    bool is_done = answer->outcome == CLOUD_ANSWER__OUTCOME__DONE;
    struct words started = {0};
    pool->starting--;
    for (size_t i = 0; i < request->n_instances; i++) {
        struct cloud_node *node = pool_state_node(core, pool, request->instances[i]->node);
        const Instance *instance = is_done ? instance_for(answer, i) : NULL;
        if (is_done && !i)
            lead_time_note_call(pool, core->clock->now_ms - node->called_at);
        node->calling = false;
        node->called_at = core->clock->now_ms;
        if (!config)
            continue;
        node->settles_at = core->clock->now_ms + (int64_t)config->settle_ms;
        if (instance || (is_done && !answer->n_instances)) {
            on_started(core, node, instance);
            words_add(core->arena, &started, node->name);
        } else {
            on_failed(core, node, answer);
        }
    }
    if (started.count)
        outbox_log(core, LOG_LEVEL_INFO, "started %s (%s)",
                   hostlist_fold(core->arena, started, HOSTLIST_SHORT),
                   config->choices[MIN(request->choice, config->n_choices - 1)]);
    if (!config)
        return;
    pool_failures_back_off(core, pool, answer);
    if (is_done && started.count < request->n_instances)
        outbox_log(core, LOG_LEVEL_WARNING,
                   "pool %s: the cloud has started only %zu of %zu instances", pool->name,
                   started.count, request->n_instances);
}

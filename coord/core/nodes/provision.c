/* Calls a pool's provider, and applies its answers. */
#include <inttypes.h>

#include "base/hostlist.h"
#include "nodes/cloud.h"
#include "nodes/node_ops.h"
#include "nodes/pool_state.h"
#include "partition/polling.h"
#include "runtime/outbox.h"

#define STARTS_OUT_MAX 8
#define BACKOFF_FIRST_MS 200
#define BACKOFF_MS_MAX 30000
/* An instance type that is unavailable is skipped for this many of the pool's poll intervals. */
#define PAUSE_POLLS 6
/* While instances start or stop, a pool is listed this many times as often. */
#define BUSY_FACTOR 5

static void call(struct core *core, struct pool_state *pool, CloudCall *request,
                 CloudCall__Action action)
{
    request->action = action;
    request->pool = pool->name;
    outbox_add(core, (struct effect){EFFECT_CLOUD, .bytes = pb_pack(core->arena, request)});
}

static void list_soon(struct core *core, struct pool_state *pool)
{
    int64_t pause_ms = (int64_t)pool->config->poll_ms / BUSY_FACTOR;
    if (!pool->list_error.text[0])
        pool->list_at =
            MIN(pool->list_at, MAX(pool->listing_since + pause_ms, core->clock->now_ms));
}

void provision_list(struct core *core, struct pool_state *pool)
{
    for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        if (node->stage &&
            (node->stage != STORED_INSTANCE__STAGE__STARTED || !node->listed || !node->booted)) {
            list_soon(core, pool);
            break;
        }
    }
    if (pool->listing || core->clock->now_ms < pool->list_at)
        return;
    pool->listing = true;
    pool->listing_since = core->clock->now_ms;
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next)
        if (node->id && node->address)
            PB_ADD(core->arena, request, addressed, node->id);
    call(core, pool, request, CLOUD_CALL__ACTION__LIST);
}

/* Returns the first instance type that is not paused, or n_choices if all are. */
static uint32_t first_choice(const struct core *core, const struct pool_state *pool)
{
    uint32_t choice = 0;
    while (choice < pool->config->n_choices && core->clock->now_ms < pool->paused_until[choice])
        choice++;
    return choice;
}

bool provision_has_choice(const struct core *core, const struct pool_state *pool)
{
    return first_choice(core, pool) < pool->config->n_choices;
}

void provision_start(struct core *core, struct cloud_node *node)
{
    struct pool_state *pool = node->pool;
    /* After a failed launch, try one call at a time until one succeeds. */
    uint32_t most = pool->backoff_ms || pool->shortage_reason.text[0] ? 1 : STARTS_OUT_MAX;
    if (core->clock->now_ms < pool->call_at || pool->starting >= most)
        return;
    if (!node->stage) {
        if (!provision_has_choice(core, pool))
            return;
        node->stage = STORED_INSTANCE__STAGE__STARTING;
        node->choice = first_choice(core, pool);
        text_keep(&node->token, arena_printf(core->arena, "resv-%" PRIx64 "-%016" PRIx64,
                                             core->identity->run, random_draw(core)));
        node->launched_ms = core->clock->wall_ms;
        node->last_alive_at = core->clock->now_ms;
        node->launch_poll = polling_status(core).polls + 1;
        /* The token is synced before the call leaves, so that a restart knows of it. */
        pool_state_save_node(core, node, URGENT);
    }
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    PB_ADD(core->arena, request, instances, PB_NEW(core->arena, instance));
    request->instances[0]->node = pb_text(node->name);
    request->token = node->token;
    request->choice = MIN(node->choice, (uint32_t)pool->config->n_choices - 1);
    node->calling = true;
    pool->starting++;
    call(core, pool, request, CLOUD_CALL__ACTION__START);
}

void provision_stop(struct core *core, struct pool_state *pool, CloudCall *stops)
{
    if (!stops->n_instances || pool->stopping || core->clock->now_ms < pool->call_at)
        return;
    PB_EACH (Instance, instance, stops, instances) {
        struct cloud_node *node = pool_state_node(core, pool, instance->node);
        bool is_surplus = !text_equal(instance->id, text_or_empty(node->id));
        node->calling |= !is_surplus;
        path_note_if(core, PATH_INSTANCE_SURPLUS, is_surplus);
    }
    pool->stopping = true;
    pool->surplus_count = 0;
    call(core, pool, stops, CLOUD_CALL__ACTION__STOP);
}

static void take_listed(struct core *core, struct cloud_node *node, const Instance *instance)
{
    struct pool_state *pool = node->pool;
    if (node->ended_id && text_equal(node->ended_id, instance->id) &&
        pool->listing_since < node->ended_at + (int64_t)pool->config->settle_ms)
        return;
    if (node->listed || (node->id && !text_equal(node->id, instance->id))) {
        if (instance->id[0]) {
            ARENA_PUSH(pool->arena, pool->surplus, pool->surplus_count,
                       pb_copy(pool->arena, instance));
            node->has_surplus = true;
        }
        return;
    }
    bool has_changed = pool_state_note_instance(core, node, instance);
    if (!node->stage) {
        path_note(core, PATH_INSTANCE_FOUND);
        outbox_log(core, LOG_LEVEL_INFO, "found an instance of %s that was not expected",
                   node->name);
        node->last_alive_at = core->clock->now_ms;
        node->launch_poll = polling_status(core).polls + 1;
    }
    if (node->stage < STORED_INSTANCE__STAGE__STARTED) {
        node->stage = STORED_INSTANCE__STAGE__STARTED;
        has_changed = true;
    }
    node->listed = true;
    node->is_pending = instance->pending;
    node->listed_at = core->clock->now_ms;
    if (has_changed)
        pool_state_save_node(core, node, LAZY);
}

static void on_listed(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    const Pool *config = pool->config;
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__DONE) {
        if (!pool->list_error.text[0] && answer->outcome != CLOUD_ANSWER__OUTCOME__THROTTLED)
            outbox_log(core, LOG_LEVEL_WARNING, "cannot list pool %s: %s", pool->name, answer->why);
        error_set(&pool->list_error, "cannot list its instances: %s", answer->why);
        /* The longer it has failed, the less often it is tried. */
        int64_t failed_ms = core->clock->now_ms - pool->listed_as_of;
        pool->list_at = core->clock->now_ms +
                        MIN(MAX(failed_ms / 4, BACKOFF_FIRST_MS), (int64_t)config->poll_ms);
        return;
    }
    pool->list_error.text[0] = '\0';
    pool->listed_as_of = pool->listing_since;
    pool->list_at = core->clock->now_ms + (int64_t)config->poll_ms;
    arena_reset(pool->arena);
    pool->surplus = NULL;
    pool->surplus_count = 0;
    for (struct cloud_node *node = pool->nodes; node; node = node->hh.next)
        node->listed = node->has_surplus = false;
    PB_EACH (Instance, instance, answer, instances) {
        struct cloud_node *node = pool_state_find_node(pool, instance->node);

        /* If the provider has no tags, only the name shows that an instance is this pool's. */
        if (!node && config->has_tokens && hostlist_is_name(core->arena, instance->node))
            node = pool_state_node(core, pool, instance->node);
        if (node && (config->has_tokens || node->in_table || node->stage))
            take_listed(core, node, instance);
    }
}

static void update_backoff(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    if (answer->outcome == CLOUD_ANSWER__OUTCOME__DONE) {
        pool->backoff_ms = 0;
        pool->call_error.text[0] = '\0';
        return;
    }
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__THROTTLED &&
        !text_equal(pool->call_error.text, answer->why))
        outbox_log(core, LOG_LEVEL_WARNING, "pool %s: %s", pool->name, answer->why);
    error_set(&pool->call_error, "%s", answer->why);
    if (answer->outcome == CLOUD_ANSWER__OUTCOME__NO_CAPACITY ||
        core->clock->now_ms < pool->call_at)
        return;
    pool->backoff_ms = MIN(MAX(pool->backoff_ms * 2, BACKOFF_FIRST_MS),
                           MIN(BACKOFF_MS_MAX, (int64_t)pool->config->poll_ms * 3));
    pool->call_at =
        core->clock->now_ms + random_draw_between(core, pool->backoff_ms / 2, pool->backoff_ms);
}

static void on_started(struct core *core, struct cloud_node *node, const CloudAnswer *answer)
{
    struct pool_state *pool = node->pool;
    CloudAnswer__Outcome outcome = answer->outcome;
    bool starts = node->stage == STORED_INSTANCE__STAGE__STARTING;
    node->settles_at = core->clock->now_ms + (int64_t)pool->config->settle_ms;
    if (outcome == CLOUD_ANSWER__OUTCOME__DONE) {
        path_note(core, PATH_INSTANCE_STARTED);
        outbox_log(core, LOG_LEVEL_INFO, "started %s (%s)", node->name,
                   pool->config->choices[MIN(node->choice, pool->config->n_choices - 1)]);
        if (answer->n_instances && node->stage != STORED_INSTANCE__STAGE__STOPPING)
            pool_state_note_instance(core, node, answer->instances[0]);
        node->stage = MAX(node->stage, STORED_INSTANCE__STAGE__STARTED);
        node->listed_at = core->clock->now_ms;
        node->failed &= pool->failed_boots > 0;
        pool_state_save_node(core, node, LAZY);
        pool->list_at = pool->config->has_tokens ? pool->list_at : 0; /* to learn its address */
    } else if (starts && outcome == CLOUD_ANSWER__OUTCOME__TOKEN_SPENT) {
        text_keep(&node->token, NULL); /* The listing will show what became of it. */
    } else if (starts && (outcome == CLOUD_ANSWER__OUTCOME__NO_CAPACITY ||
                          (outcome == CLOUD_ANSWER__OUTCOME__REFUSED && !node->may_have_started))) {
        pool->paused_until[node->choice] =
            core->clock->now_ms + PAUSE_POLLS * (int64_t)pool->config->poll_ms;
        pool_state_clear_node(core, node);
        node->failed = true;
        if (!provision_has_choice(core, pool))
            error_set(&pool->shortage_reason, "pool %s %s", pool->name,
                      outcome == CLOUD_ANSWER__OUTCOME__REFUSED ? "is refused by its provider"
                                                                : "has no capacity");
    } else if (outcome == CLOUD_ANSWER__OUTCOME__UNKNOWN) {
        path_note(core, PATH_START_UNKNOWN);
        node->may_have_started = true;
    }
}

static void on_stopped(struct core *core, struct cloud_node *node, const CloudAnswer *answer)
{
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__DONE) {
        node->settles_at = core->clock->now_ms + (int64_t)node->pool->config->settle_ms;
        return;
    }
    text_keep(&node->ended_id, node->id);
    node->ended_at = core->clock->now_ms;
    /* The instance was known and is destroyed, so no earlier start can still show up. */
    if (node->id || (node->listed && !node->may_have_started))
        node->settles_at = 0;
}

void cloud_on_answer(struct core *core, const CloudAnswer *answer)
{
    const CloudCall *request = answer->call;
    struct pool_state *pool = pool_state_find(core, request->pool);
    INVARIANT(pool != NULL);
    node_ops_review_soon(core);
    pool->listing &= request->action != CLOUD_CALL__ACTION__LIST;
    pool->stopping &= request->action != CLOUD_CALL__ACTION__STOP;
    pool->starting -= request->action == CLOUD_CALL__ACTION__START;
    PB_EACH (Instance, instance, request, instances) {
        struct cloud_node *node = pool_state_node(core, pool, instance->node);
        if (request->action == CLOUD_CALL__ACTION__STOP &&
            !text_equal(instance->id, text_or_empty(node->id)))
            continue;
        node->calling = false;
        node->called_at = core->clock->now_ms;
        if (pool->config)
            (request->action == CLOUD_CALL__ACTION__START ? on_started : on_stopped)(core, node,
                                                                                     answer);
    }
    if (!pool->config)
        return;
    if (request->action == CLOUD_CALL__ACTION__LIST)
        on_listed(core, pool, answer);
    else
        update_backoff(core, pool, answer);
}

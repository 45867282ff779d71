/* Lists, names and destroys a pool's instances, and takes all the provider's answers. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/quantity.h"
#include "nodes/capacity.h"
#include "nodes/cloud.h"
#include "nodes/launch.h"
#include "nodes/node_ops.h"
#include "nodes/pool_failures.h"
#include "partition/polling.h"
#include "runtime/outbox.h"

#define RETRY_FIRST_MS 200
#define NAMES_AT_ONCE 50
/* While instances start or stop, a pool is listed this many times as often. */
#define BUSY_FACTOR 5

static void list_soon(struct core *core, struct pool_state *pool)
{
    int64_t pause_ms = (int64_t)pool->config->poll_ms / BUSY_FACTOR;
    if (!pool->list_failed_at)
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
    struct words addressed = PB_WORDS(request, addressed);
    words_sort(&addressed);
    PB_SET_WORDS(request, addressed, addressed);
    capacity_add_to_call(pool, request);
    pool_state_call(core, pool, request, CLOUD_CALL__ACTION__LIST);
}

void provision_name(struct core *core, struct pool_state *pool)
{
    if (pool->naming || core->clock->now_ms < pool->name_at || core->config->policy->observes)
        return;
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    for (const struct cloud_node *node = pool->nodes; node && request->n_instances < NAMES_AT_ONCE;
         node = node->hh.next) {
        if (!node->is_unnamed || !node->listed || node->stage != STORED_INSTANCE__STAGE__STARTED)
            continue;
        Instance *instance = PB_NEW(core->arena, instance);
        instance->id = text_or_empty(node->id);
        instance->node = pb_text(node->name);
        PB_ADD(core->arena, request, instances, instance);
    }
    pool->naming = request->n_instances > 0;
    if (pool->naming)
        pool_state_call(core, pool, request, CLOUD_CALL__ACTION__NAME);
    else
        pool->name_error.text[0] = '\0';
}

static void on_named(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    bool is_throttled = answer->outcome == CLOUD_ANSWER__OUTCOME__THROTTLED;
    PB_EACH (Instance, instance, answer, instances) {
        struct cloud_node *node = pool_state_node(core, pool, instance->node);
        node->is_unnamed = false;
        node->named_at = core->clock->now_ms;
    }
    if (answer->outcome)
        pool->name_at =
            core->clock->now_ms + (is_throttled ? 1000 : (int64_t)pool->config->poll_ms);
    pool_failures_note(core, pool, &pool->name_error,
                       answer->outcome && !is_throttled
                           ? arena_printf(core->arena,
                                          "cannot tag its instances with their nodes: %s",
                                          answer->why)
                           : "");
}

void provision_check(struct core *core, struct pool_state *pool, uint64_t number)
{
    if (pool->check.is_running || pool->check.number == number || !pool->size)
        return;
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    struct cloud_node *node = pool->nodes;
    while (!node->in_table)
        node = node->hh.next;
    PB_ADD(core->arena, request, instances, PB_NEW(core->arena, instance));
    request->instances[0]->node = pb_text(node->name);
    capacity_add_to_call(pool, request);
    request->capacity->id = pool->config->site_capacity;
    request->capacity->count = 1;
    request->capacity->end = core->clock->now + HOUR;
    pool->check.number = number;
    pool->check.is_running = true;
    pool_state_call(core, pool, request, CLOUD_CALL__ACTION__CHECK);
}

static void on_checked(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    Bytes bytes = pb_pack(core->arena, answer);
    free(pool->check.answer.data);
    pool->check = (struct pool_check){
        pool->check.number, false, {bytes.len, must_memdup(bytes.data, bytes.len)}};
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
    pool_state_call(core, pool, stops, CLOUD_CALL__ACTION__STOP);
}

/* An instance whose start had no answer is known by its token. */
static void take_ended(struct core *core, struct cloud_node *node, const Instance *instance)
{
    bool is_its = node->id ? text_equal(node->id, instance->id)
                           : node->token && text_equal(node->token, instance->token);
    if (!is_its || node->listed || node->calling)
        return;
    pool_state_note_instance(core, node, instance);
    node->stage = MAX(node->stage, STORED_INSTANCE__STAGE__STARTED);
}

static void take_listed(struct core *core, struct cloud_node *node, const Instance *instance)
{
    struct pool_state *pool = node->pool;
    if (node->end_reason && text_equal(text_or_empty(node->id), instance->id))
        return;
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
    node->is_unnamed = instance->is_unnamed &&
                       (node->named_at < node->called_at || !node->named_at ||
                        pool->listing_since > node->named_at + (int64_t)pool->config->settle_ms);
    node->listed_at = core->clock->now_ms;
    if (has_changed)
        pool_state_save_node(core, node, LAZY);
}

static void on_listing_failed(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    int64_t now_ms = core->clock->now_ms, poll_ms = (int64_t)pool->config->poll_ms;
    pool->list_failed_at = pool->list_failed_at ? pool->list_failed_at : now_ms;
    pool->is_list_refused |= answer->outcome == CLOUD_ANSWER__OUTCOME__REFUSED;
    /* Some throttling is normal. */
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__THROTTLED ||
        now_ms - pool->list_failed_at >= poll_ms)
        pool_failures_note(core, pool, &pool->list_error,
                           arena_printf(core->arena, "cannot list its instances: %s", answer->why));
    /* The longer it has failed, the less often it is tried. */
    pool->list_at = now_ms + MIN(MAX((now_ms - pool->list_failed_at) / 4, RETRY_FIRST_MS), poll_ms);
}

static void on_listed(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    const Pool *config = pool->config;
    if (pool->list_error.text[0])
        outbox_log(core, LOG_LEVEL_INFO, "pool %s can be listed again", pool->name);
    pool->list_error.text[0] = '\0';
    pool->list_failed_at = 0;
    pool->is_list_refused = false;
    pool->batch_max = answer->batch_max;
    pool_failures_note(core, pool, &pool->warning, answer->warning);
    capacity_on_listed(core, pool, answer);
    pool->listed_as_of = pool->listing_since;
    pool->list_at = core->clock->now_ms + (int64_t)config->poll_ms;
    arena_reset(pool->arena);
    pool->surplus = NULL;
    pool->surplus_count = 0;
    for (struct cloud_node *node = pool->nodes; node; node = node->hh.next)
        node->listed = node->has_surplus = false;
    PB_EACH (Instance, instance, answer, instances) {
        struct cloud_node *node = pool_state_find_node(pool, instance->node);
        if (node && instance->ended[0])
            take_ended(core, node, instance);
        if (instance->ended[0])
            continue;
        /* If the provider has no tags, only the name shows that an instance is this pool's. */
        if (!node && config->has_tokens && hostlist_is_name(core->arena, instance->node))
            node = pool_state_node(core, pool, instance->node);
        if (node && (config->has_tokens || node->in_table || node->stage))
            take_listed(core, node, instance);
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

static void on_stop_answered(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    PB_EACH (Instance, instance, answer->call, instances) {
        struct cloud_node *node = pool_state_node(core, pool, instance->node);
        if (!text_equal(instance->id, text_or_empty(node->id)))
            continue;
        node->calling = false;
        node->called_at = core->clock->now_ms;
        if (pool->config)
            on_stopped(core, node, answer);
    }
    if (pool->config)
        pool_failures_back_off(core, pool, answer);
}

void cloud_on_answer(struct core *core, const CloudAnswer *answer)
{
    CloudCall__Action action = answer->call->action;
    struct pool_state *pool = pool_state_find(core, answer->call->pool);
    INVARIANT(pool != NULL);
    node_ops_review_soon(core);
    pool->listing &= action != CLOUD_CALL__ACTION__LIST;
    pool->stopping &= action != CLOUD_CALL__ACTION__STOP;
    pool->naming &= action != CLOUD_CALL__ACTION__NAME;
    if (action == CLOUD_CALL__ACTION__START)
        launch_on_answer(core, pool, answer);
    else if (action == CLOUD_CALL__ACTION__STOP)
        on_stop_answered(core, pool, answer);
    else if (action == CLOUD_CALL__ACTION__RESERVE || action == CLOUD_CALL__ACTION__RELEASE)
        capacity_on_answer(core, pool, answer);
    else if (action == CLOUD_CALL__ACTION__CHECK)
        on_checked(core, pool, answer);
    else if (pool->config)
        (action == CLOUD_CALL__ACTION__NAME ? on_named
         : answer->outcome                  ? on_listing_failed
                                            : on_listed)(core, pool, answer);
}

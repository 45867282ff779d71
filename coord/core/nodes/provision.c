/* The calls to a pool's provider, and what their answers say. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/hostlist.h"
#include "nodes/cloud.h"
#include "nodes/node_ops.h"
#include "nodes/pool_state.h"
#include "partition/polling.h"
#include "runtime/outbox.h"

#define STARTS_OUT_MAX 8
#define BACKOFF_FIRST_MS 200
#define BACKOFF_MS_MAX 30000
/* An instance type that cannot be had is left alone for this many polls. */
#define PAUSE_POLLS 6
/* While something is under way, a pool is listed this much more often. */
#define BUSY_FACTOR 5

static void call(struct core *core, struct pool_state *state, CloudCall *request,
                 CloudCall__Action action)
{
    request->action = action;
    request->pool = state->name;
    outbox_add(core, (struct effect){EFFECT_CLOUD, .bytes = pb_pack(core->arena, request)});
}

static void list_soon(struct core *core, struct pool_state *state)
{
    int64_t pause_ms = (int64_t)state->pool->poll_ms / BUSY_FACTOR;
    if (!state->list_error.text[0])
        state->list_at =
            MIN(state->list_at, MAX(state->listing_since + pause_ms, core->clock->now_ms));
}

void provision_list(struct core *core, struct pool_state *state)
{
    for (const struct cloud_node *node = state->nodes; node; node = node->hh.next) {
        if (node->stage &&
            (node->stage != STORED_INSTANCE__STAGE__STARTED || !node->listed || !node->booted)) {
            list_soon(core, state);
            break;
        }
    }
    if (state->listing || core->clock->now_ms < state->list_at)
        return;
    state->listing = true;
    state->listing_since = core->clock->now_ms;
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    for (const struct cloud_node *node = state->nodes; node; node = node->hh.next)
        if (node->id && node->address)
            PB_ADD(core->arena, request, addressed, node->id);
    call(core, state, request, CLOUD_CALL__ACTION__LIST);
}

/* The number of choices if there is none. */
static uint32_t first_choice(const struct core *core, const struct pool_state *state)
{
    uint32_t choice = 0;
    while (choice < state->pool->n_choices && core->clock->now_ms < state->paused_until[choice])
        choice++;
    return choice;
}

bool provision_has_choice(const struct core *core, const struct pool_state *state)
{
    return first_choice(core, state) < state->pool->n_choices;
}

void provision_start(struct core *core, struct cloud_node *node)
{
    struct pool_state *state = node->state;
    /* After a failed launch, try one call at a time until one succeeds. */
    uint32_t most = state->backoff_ms || state->why_short.text[0] ? 1 : STARTS_OUT_MAX;
    if (core->clock->now_ms < state->call_at || state->starting >= most)
        return;
    if (!node->stage) {
        if (!provision_has_choice(core, state))
            return;
        node->stage = STORED_INSTANCE__STAGE__STARTING;
        node->choice = first_choice(core, state);
        text_keep(&node->token, arena_printf(core->arena, "resv-%" PRIx64 "-%016" PRIx64,
                                             core->identity->run, random_draw(core)));
        node->launched_ms = core->clock->wall_ms;
        node->well_at = core->clock->now_ms;
        node->launch_poll = polling_status(core).polls + 1;
        /* The call leaves only once a restart would know of it. */
        pool_state_save_node(core, node, URGENT);
    }
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    PB_ADD(core->arena, request, instances, PB_NEW(core->arena, instance));
    request->instances[0]->node = pb_text(node->name);
    request->token = node->token;
    request->choice = MIN(node->choice, (uint32_t)state->pool->n_choices - 1);
    node->calling = true;
    state->starting++;
    call(core, state, request, CLOUD_CALL__ACTION__START);
}

void provision_stop(struct core *core, struct pool_state *state, CloudCall *stops)
{
    if (!stops->n_instances || state->stopping || core->clock->now_ms < state->call_at)
        return;
    PB_EACH (Instance, instance, stops, instances) {
        struct cloud_node *node = pool_state_node(core, state, instance->node);
        bool is_surplus = !text_equal(instance->id, text_or_empty(node->id));
        node->calling |= !is_surplus;
        path_note_if(core, PATH_INSTANCE_SURPLUS, is_surplus);
    }
    state->stopping = true;
    state->surplus_count = 0;
    call(core, state, stops, CLOUD_CALL__ACTION__STOP);
}

static void take_listed(struct core *core, struct cloud_node *node, const Instance *instance)
{
    struct pool_state *state = node->state;
    if (node->ended_id && text_equal(node->ended_id, instance->id) &&
        state->listing_since < node->ended_at + (int64_t)state->pool->settle_ms)
        return;
    if (node->listed || (node->id && !text_equal(node->id, instance->id))) {
        if (instance->id[0]) {
            ARENA_PUSH(state->arena, state->surplus, state->surplus_count,
                       pb_copy(state->arena, instance));
            node->has_surplus = true;
        }
        return;
    }
    bool is_news = pool_state_note_instance(core, node, instance);
    if (!node->stage) {
        path_note(core, PATH_INSTANCE_FOUND);
        outbox_log(core, LOG_LEVEL_INFO, "found an instance of %s that was not expected",
                   node->name);
        node->well_at = core->clock->now_ms;
        node->launch_poll = polling_status(core).polls + 1;
    }
    if (node->stage < STORED_INSTANCE__STAGE__STARTED) {
        node->stage = STORED_INSTANCE__STAGE__STARTED;
        is_news = true;
    }
    node->listed = true;
    node->pending = instance->pending;
    node->listed_at = core->clock->now_ms;
    if (is_news)
        pool_state_save_node(core, node, LAZY);
}

static void on_listed(struct core *core, struct pool_state *state, const CloudAnswer *answer)
{
    const Pool *pool = state->pool;
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__DONE) {
        if (!state->list_error.text[0] && answer->outcome != CLOUD_ANSWER__OUTCOME__THROTTLED)
            outbox_log(core, LOG_LEVEL_WARNING, "cannot list pool %s: %s", state->name,
                       answer->why);
        error_set(&state->list_error, "cannot list its instances: %s", answer->why);
        /* The longer it has failed, the less often it is tried. */
        int64_t failed_ms = core->clock->now_ms - state->listed_as_of;
        state->list_at =
            core->clock->now_ms + MIN(MAX(failed_ms / 4, BACKOFF_FIRST_MS), (int64_t)pool->poll_ms);
        return;
    }
    state->list_error.text[0] = '\0';
    state->listed_as_of = state->listing_since;
    state->list_at = core->clock->now_ms + (int64_t)pool->poll_ms;
    arena_reset(state->arena);
    state->surplus = NULL;
    state->surplus_count = 0;
    for (struct cloud_node *node = state->nodes; node; node = node->hh.next)
        node->listed = node->has_surplus = false;
    PB_EACH (Instance, instance, answer, instances) {
        struct cloud_node *node = pool_state_find_node(state, instance->node);

        /* With no tags, only the name says that it is this pool's. */
        if (!node && pool->has_tokens && hostlist_is_name(core->arena, instance->node))
            node = pool_state_node(core, state, instance->node);
        if (node && (pool->has_tokens || node->in_table || node->stage))
            take_listed(core, node, instance);
    }
}

static void note_health_of_calls(struct core *core, struct pool_state *state,
                                 const CloudAnswer *answer)
{
    if (answer->outcome == CLOUD_ANSWER__OUTCOME__DONE) {
        state->backoff_ms = 0;
        state->call_error.text[0] = '\0';
        return;
    }
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__THROTTLED &&
        !text_equal(state->call_error.text, answer->why))
        outbox_log(core, LOG_LEVEL_WARNING, "pool %s: %s", state->name, answer->why);
    error_set(&state->call_error, "%s", answer->why);
    if (answer->outcome == CLOUD_ANSWER__OUTCOME__NO_CAPACITY ||
        core->clock->now_ms < state->call_at)
        return;
    state->backoff_ms = MIN(MAX(state->backoff_ms * 2, BACKOFF_FIRST_MS),
                            MIN(BACKOFF_MS_MAX, (int64_t)state->pool->poll_ms * 3));
    state->call_at =
        core->clock->now_ms + random_draw_between(core, state->backoff_ms / 2, state->backoff_ms);
}

static void on_started(struct core *core, struct cloud_node *node, const CloudAnswer *answer)
{
    struct pool_state *state = node->state;
    CloudAnswer__Outcome outcome = answer->outcome;
    bool starts = node->stage == STORED_INSTANCE__STAGE__STARTING;
    node->settles_at = core->clock->now_ms + (int64_t)state->pool->settle_ms;
    if (outcome == CLOUD_ANSWER__OUTCOME__DONE) {
        path_note(core, PATH_INSTANCE_STARTED);
        outbox_log(core, LOG_LEVEL_INFO, "started %s (%s)", node->name,
                   state->pool->choices[MIN(node->choice, state->pool->n_choices - 1)]);
        if (answer->n_instances && node->stage != STORED_INSTANCE__STAGE__STOPPING)
            pool_state_note_instance(core, node, answer->instances[0]);
        node->stage = MAX(node->stage, STORED_INSTANCE__STAGE__STARTED);
        node->listed_at = core->clock->now_ms;
        node->failed &= state->failed_boots > 0;
        pool_state_save_node(core, node, LAZY);
        state->list_at = state->pool->has_tokens ? state->list_at : 0; /* to learn its address */
    } else if (starts && outcome == CLOUD_ANSWER__OUTCOME__TOKEN_SPENT) {
        text_keep(&node->token, NULL); /* The listing will show what became of it. */
    } else if (starts && (outcome == CLOUD_ANSWER__OUTCOME__NO_CAPACITY ||
                          (outcome == CLOUD_ANSWER__OUTCOME__REFUSED && !node->in_doubt))) {
        state->paused_until[node->choice] =
            core->clock->now_ms + PAUSE_POLLS * (int64_t)state->pool->poll_ms;
        pool_state_clear_node(core, node);
        node->failed = true;
        if (!provision_has_choice(core, state))
            error_set(&state->why_short, "pool %s %s", state->name,
                      outcome == CLOUD_ANSWER__OUTCOME__REFUSED ? "is refused by its provider"
                                                                : "has no capacity");
    } else if (outcome == CLOUD_ANSWER__OUTCOME__UNKNOWN) {
        path_note(core, PATH_START_UNKNOWN);
        node->in_doubt = true;
    }
}

static void on_stopped(struct core *core, struct cloud_node *node, const CloudAnswer *answer)
{
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__DONE) {
        node->settles_at = core->clock->now_ms + (int64_t)node->state->pool->settle_ms;
        return;
    }
    text_keep(&node->ended_id, node->id);
    node->ended_at = core->clock->now_ms;
    /* Nothing that an earlier call did is left to show up. */
    if (node->id || (node->listed && !node->in_doubt))
        node->settles_at = 0;
}

void cloud_on_answer(struct core *core, const CloudAnswer *answer)
{
    const CloudCall *request = answer->call;
    struct pool_state *state = pool_state_find(core, request->pool);
    INVARIANT(state != NULL);
    node_ops_review_soon(core);
    state->listing &= request->action != CLOUD_CALL__ACTION__LIST;
    state->stopping &= request->action != CLOUD_CALL__ACTION__STOP;
    state->starting -= request->action == CLOUD_CALL__ACTION__START;
    PB_EACH (Instance, instance, request, instances) {
        struct cloud_node *node = pool_state_node(core, state, instance->node);
        if (request->action == CLOUD_CALL__ACTION__STOP &&
            !text_equal(instance->id, text_or_empty(node->id)))
            continue;
        node->calling = false;
        node->called_at = core->clock->now_ms;
        if (state->pool)
            (request->action == CLOUD_CALL__ACTION__START ? on_started : on_stopped)(core, node,
                                                                                     answer);
    }
    if (!state->pool)
        return;
    if (request->action == CLOUD_CALL__ACTION__LIST)
        on_listed(core, state, answer);
    else
        note_health_of_calls(core, state, answer);
}

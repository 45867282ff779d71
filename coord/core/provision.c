/* The calls to a pool's provider, and what their answers say. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/hostlist.h"
#include "core/cloud.h"
#include "core/fleet.h"
#include "core/outbox.h"
#include "core/upkeep.h"

#define STARTS_OUT_MAX 8
#define BACKOFF_FIRST_MS 200
#define BACKOFF_MS_MAX 30000
/* An instance type that cannot be had is left alone for this many polls. */
#define PAUSE_POLLS 6
/* While something is under way, a pool is listed this much more often. */
#define BUSY_FACTOR 5

static void call(struct core *core, struct fleet *fleet, CloudCall *request,
                 CloudCall__Action action)
{
    request->action = action;
    request->pool = fleet->name;
    outbox_add(core, (struct effect){EFFECT_CLOUD, .bytes = pb_pack(core->arena, request)});
}

static void list_soon(struct core *core, struct fleet *fleet)
{
    int64_t pause_ms = (int64_t)fleet->pool->poll_ms / BUSY_FACTOR;
    if (!fleet->list_error.text[0])
        fleet->list_at = MIN(fleet->list_at, MAX(fleet->listing_since + pause_ms, core->now_ms));
}

void provision_list(struct core *core, struct fleet *fleet)
{
    for (const struct cloud_node *node = fleet->nodes; node; node = node->hh.next) {
        if (node->stage &&
            (node->stage != STORED_INSTANCE__STAGE__STARTED || !node->listed || !node->booted)) {
            list_soon(core, fleet);
            break;
        }
    }
    if (fleet->listing || core->now_ms < fleet->list_at)
        return;
    fleet->listing = true;
    fleet->listing_since = core->now_ms;
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    for (const struct cloud_node *node = fleet->nodes; node; node = node->hh.next)
        if (node->id && node->address)
            PB_ADD(core->arena, request, addressed, node->id);
    call(core, fleet, request, CLOUD_CALL__ACTION__LIST);
}

/* The number of choices if there is none. */
static uint32_t first_choice(const struct core *core, const struct fleet *fleet)
{
    uint32_t choice = 0;
    while (choice < fleet->pool->n_choices && core->now_ms < fleet->paused_until[choice])
        choice++;
    return choice;
}

bool provision_has_choice(const struct core *core, const struct fleet *fleet)
{
    return first_choice(core, fleet) < fleet->pool->n_choices;
}

void provision_start(struct core *core, struct cloud_node *node)
{
    struct fleet *fleet = node->fleet;
    /* After a failure one call feels the way. */
    uint32_t most = fleet->backoff_ms || fleet->why_short.text[0] ? 1 : STARTS_OUT_MAX;
    if (core->now_ms < fleet->call_at || fleet->starting >= most)
        return;
    if (!node->stage) {
        if (!provision_has_choice(core, fleet))
            return;
        node->stage = STORED_INSTANCE__STAGE__STARTING;
        node->choice = first_choice(core, fleet);
        text_keep(&node->token, arena_printf(core->arena, "resv-%" PRIx64 "-%016" PRIx64,
                                             core->identity.run, random_next(&core->random)));
        node->launched_ms = core->wall_ms;
        node->well_at = core->now_ms;
        node->launch_poll = core->scheduler.polls + 1;
        /* The call leaves only once a restart would know of it. */
        fleet_save_node(core, node, URGENT);
    }
    CloudCall *request = PB_NEW(core->arena, cloud_call);
    PB_ADD(core->arena, request, instances, PB_NEW(core->arena, instance));
    request->instances[0]->node = pb_text(node->name);
    request->token = node->token;
    request->choice = MIN(node->choice, (uint32_t)fleet->pool->n_choices - 1);
    node->calling = true;
    fleet->starting++;
    call(core, fleet, request, CLOUD_CALL__ACTION__START);
}

void provision_stop(struct core *core, struct fleet *fleet, CloudCall *stops)
{
    if (!stops->n_instances || fleet->stopping || core->now_ms < fleet->call_at)
        return;
    PB_EACH (Instance, instance, stops, instances) {
        struct cloud_node *node = fleet_node(core, fleet, instance->node);
        bool is_surplus = !text_equal(instance->id, text_or_empty(node->id));
        node->calling |= !is_surplus;
        core->paths[PATH_INSTANCE_SURPLUS] += is_surplus;
    }
    fleet->stopping = true;
    fleet->surplus_count = 0;
    call(core, fleet, stops, CLOUD_CALL__ACTION__STOP);
}

static void take_listed(struct core *core, struct cloud_node *node, const Instance *instance)
{
    struct fleet *fleet = node->fleet;
    if (node->ended_id && text_equal(node->ended_id, instance->id) &&
        fleet->listing_since < node->ended_at + (int64_t)fleet->pool->settle_ms)
        return;
    if (node->listed || (node->id && !text_equal(node->id, instance->id))) {
        if (instance->id[0]) {
            ARENA_PUSH(fleet->arena, fleet->surplus, fleet->surplus_count,
                       pb_copy(fleet->arena, instance));
            node->has_surplus = true;
        }
        return;
    }
    bool is_news = fleet_note_instance(core, node, instance);
    if (!node->stage) {
        core->paths[PATH_INSTANCE_FOUND]++;
        outbox_log(core, LOG_LEVEL_INFO, "found an instance of %s that was not expected",
                   node->name);
        node->well_at = core->now_ms;
        node->launch_poll = core->scheduler.polls + 1;
    }
    if (node->stage < STORED_INSTANCE__STAGE__STARTED) {
        node->stage = STORED_INSTANCE__STAGE__STARTED;
        is_news = true;
    }
    node->listed = true;
    node->pending = instance->pending;
    node->listed_at = core->now_ms;
    if (is_news)
        fleet_save_node(core, node, LAZY);
}

static void on_listed(struct core *core, struct fleet *fleet, const CloudAnswer *answer)
{
    const Pool *pool = fleet->pool;
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__DONE) {
        if (!fleet->list_error.text[0] && answer->outcome != CLOUD_ANSWER__OUTCOME__THROTTLED)
            outbox_log(core, LOG_LEVEL_WARNING, "cannot list pool %s: %s", fleet->name,
                       answer->why);
        error_set(&fleet->list_error, "cannot list its instances: %s", answer->why);
        /* The longer it has failed, the less often it is tried. */
        int64_t failed_ms = core->now_ms - fleet->listed_as_of;
        fleet->list_at =
            core->now_ms + MIN(MAX(failed_ms / 4, BACKOFF_FIRST_MS), (int64_t)pool->poll_ms);
        return;
    }
    fleet->list_error.text[0] = '\0';
    fleet->listed_as_of = fleet->listing_since;
    fleet->list_at = core->now_ms + (int64_t)pool->poll_ms;
    arena_reset(fleet->arena);
    fleet->surplus = NULL;
    fleet->surplus_count = 0;
    for (struct cloud_node *node = fleet->nodes; node; node = node->hh.next)
        node->listed = node->has_surplus = false;
    PB_EACH (Instance, instance, answer, instances) {
        struct cloud_node *node = fleet_find_node(fleet, instance->node);

        /* With no tags, only the name says that it is this pool's. */
        if (!node && pool->has_tokens && hostlist_is_name(core->arena, instance->node))
            node = fleet_node(core, fleet, instance->node);
        if (node && (pool->has_tokens || node->in_table || node->stage))
            take_listed(core, node, instance);
    }
}

static void note_health_of_calls(struct core *core, struct fleet *fleet, const CloudAnswer *answer)
{
    if (answer->outcome == CLOUD_ANSWER__OUTCOME__DONE) {
        fleet->backoff_ms = 0;
        fleet->call_error.text[0] = '\0';
        return;
    }
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__THROTTLED &&
        !text_equal(fleet->call_error.text, answer->why))
        outbox_log(core, LOG_LEVEL_WARNING, "pool %s: %s", fleet->name, answer->why);
    error_set(&fleet->call_error, "%s", answer->why);
    if (answer->outcome == CLOUD_ANSWER__OUTCOME__NO_CAPACITY || core->now_ms < fleet->call_at)
        return;
    fleet->backoff_ms = MIN(MAX(fleet->backoff_ms * 2, BACKOFF_FIRST_MS),
                            MIN(BACKOFF_MS_MAX, (int64_t)fleet->pool->poll_ms * 3));
    fleet->call_at =
        core->now_ms + random_between(&core->random, fleet->backoff_ms / 2, fleet->backoff_ms);
}

static void on_started(struct core *core, struct cloud_node *node, const CloudAnswer *answer)
{
    struct fleet *fleet = node->fleet;
    CloudAnswer__Outcome outcome = answer->outcome;
    bool starts = node->stage == STORED_INSTANCE__STAGE__STARTING;
    node->settles_at = core->now_ms + (int64_t)fleet->pool->settle_ms;
    if (outcome == CLOUD_ANSWER__OUTCOME__DONE) {
        core->paths[PATH_INSTANCE_STARTED]++;
        outbox_log(core, LOG_LEVEL_INFO, "started %s (%s)", node->name,
                   fleet->pool->choices[MIN(node->choice, fleet->pool->n_choices - 1)]);
        if (answer->n_instances && node->stage != STORED_INSTANCE__STAGE__STOPPING)
            fleet_note_instance(core, node, answer->instances[0]);
        node->stage = MAX(node->stage, STORED_INSTANCE__STAGE__STARTED);
        node->listed_at = core->now_ms;
        node->failed &= fleet->failed_boots > 0;
        fleet_save_node(core, node, LAZY);
        fleet->list_at = fleet->pool->has_tokens ? fleet->list_at : 0; /* to learn its address */
    } else if (starts && outcome == CLOUD_ANSWER__OUTCOME__TOKEN_SPENT) {
        text_keep(&node->token, NULL); /* The listing will show what became of it. */
    } else if (starts && (outcome == CLOUD_ANSWER__OUTCOME__NO_CAPACITY ||
                          (outcome == CLOUD_ANSWER__OUTCOME__REFUSED && !node->in_doubt))) {
        fleet->paused_until[node->choice] =
            core->now_ms + PAUSE_POLLS * (int64_t)fleet->pool->poll_ms;
        fleet_clear_node(core, node);
        node->failed = true;
        if (!provision_has_choice(core, fleet))
            error_set(&fleet->why_short, "pool %s %s", fleet->name,
                      outcome == CLOUD_ANSWER__OUTCOME__REFUSED ? "is refused by its provider"
                                                                : "has no capacity");
    } else if (outcome == CLOUD_ANSWER__OUTCOME__UNKNOWN) {
        core->paths[PATH_START_UNKNOWN]++;
        node->in_doubt = true;
    }
}

static void on_stopped(struct core *core, struct cloud_node *node, const CloudAnswer *answer)
{
    if (answer->outcome != CLOUD_ANSWER__OUTCOME__DONE) {
        node->settles_at = core->now_ms + (int64_t)node->fleet->pool->settle_ms;
        return;
    }
    text_keep(&node->ended_id, node->id);
    node->ended_at = core->now_ms;
    /* Nothing that an earlier call did is left to show up. */
    if (node->id || (node->listed && !node->in_doubt))
        node->settles_at = 0;
}

void cloud_on_answer(struct core *core, const CloudAnswer *answer)
{
    const CloudCall *request = answer->call;
    struct fleet *fleet = fleet_find(core, request->pool);
    INVARIANT(fleet != NULL);
    upkeep_soon(core);
    fleet->listing &= request->action != CLOUD_CALL__ACTION__LIST;
    fleet->stopping &= request->action != CLOUD_CALL__ACTION__STOP;
    fleet->starting -= request->action == CLOUD_CALL__ACTION__START;
    PB_EACH (Instance, instance, request, instances) {
        struct cloud_node *node = fleet_node(core, fleet, instance->node);
        if (request->action == CLOUD_CALL__ACTION__STOP &&
            !text_equal(instance->id, text_or_empty(node->id)))
            continue;
        node->calling = false;
        node->called_at = core->now_ms;
        if (fleet->pool)
            (request->action == CLOUD_CALL__ACTION__START ? on_started : on_stopped)(core, node,
                                                                                     answer);
    }
    if (!fleet->pool)
        return;
    if (request->action == CLOUD_CALL__ACTION__LIST)
        on_listed(core, fleet, answer);
    else
        note_health_of_calls(core, fleet, answer);
}

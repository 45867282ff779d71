/* Decides what one cloud node needs next, from its state alone.
 *
 * An instance is started only once the scheduler waits for it, since Slurm ignores a node that
 * booted before it asked. It is destroyed only once a poll shows that the scheduler runs no job on
 * it and can start none. */
#include "nodes/health.h"
#include "nodes/launch.h"
#include "nodes/node_ops.h"
#include "nodes/pool_failures.h"
#include "nodes/state.h"
#include "partition/observe.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "runtime/identity.h"
#include "runtime/outbox.h"

/* What the scheduler sees. */
struct scheduler_view {
    const NodeGroup *group; /* NULL if it has no such node */
    NodeGroup__Power power;
    NodeGroup__Drain drain;
    bool silent, has_job;
    bool off; /* powered down, or on its way there */
};

static struct scheduler_view view_of(struct core *core, const struct cloud_node *node, bool has_job)
{
    const NodeGroup *group = machine_group_of(partition_machine(core), node->number);
    if (!group)
        return (struct scheduler_view){.silent = true, .off = true};
    return (struct scheduler_view){group,
                                   group->power,
                                   group->drain,
                                   group->silent,
                                   has_job,
                                   group->power == NODE_GROUP__POWER__OFF ||
                                       group->power == NODE_GROUP__POWER__WAKING ||
                                       group->power == NODE_GROUP__POWER__LEAVING};
}

static const char *why_wanted(struct core *core, const struct cloud_node *node,
                              const struct scheduler_view *view)
{
    if (view->has_job && (node->stage || view->power == NODE_GROUP__POWER__ASKED))
        return node->reservation ? "reserved" : "it has a job";
    if (!node->in_table || !view->group ||
        (view->drain == NODE_GROUP__DRAIN__OTHER && !node->stage))
        return NULL;
    if (node->reservation)
        return "reserved";
    if (node->booted && health_has_to_clean(core, node->number))
        return "it is being cleaned up";
    return node->asked ? "the scheduler asks for it" : NULL;
}

/* Corrects `asked` from the poll, since a call from the scheduler's power-saving programs may be
 * lost. */
static void follow_scheduler(struct core *core, struct cloud_node *node,
                             const struct scheduler_view *view)
{
    bool asked = node->asked;
    if (!view->power)
        return;
    if (view->off || node->reservation)
        asked = false; /* A node that was powered up for a reservation goes down with it. */
    else if (view->power == NODE_GROUP__POWER__ASKED && view->has_job)
        asked = true;
    if (asked != node->asked) {
        node->asked = asked;
        pool_state_save_node(core, node, LAZY);
    }
}

static bool only_observes(struct core *core, struct cloud_node *node, const char *verb)
{
    if (core->config->policy->observes && !node->is_logged_as_observed)
        observe_log(core, arena_printf(core->arena, "%s %s", verb, node->name));
    return node->is_logged_as_observed = core->config->policy->observes;
}

static void review_absent(struct core *core, struct cloud_node *node,
                          const struct scheduler_view *view, struct cloud_nodes *starts)
{
    const struct pool_state *pool = node->pool;
    bool leaving = view->power == NODE_GROUP__POWER__LEAVING;
    bool is_up = view->power == NODE_GROUP__POWER__ON || view->power == NODE_GROUP__POWER__ASKED;
    node->powered_up &= node->wanted != NULL;
    node->is_logged_as_observed &= node->wanted != NULL;
    if (!view->group || !node->in_table || node->has_surplus ||
        view->drain == NODE_GROUP__DRAIN__OTHER ||
        (view->has_job && view->power != NODE_GROUP__POWER__ASKED))
        return;
    bool expected = view->power == NODE_GROUP__POWER__ASKED
                        ? !view->silent && view->drain != NODE_GROUP__DRAIN__FENCE
                        : node->powered_up;
    if (is_up && !expected) {
        /* The scheduler thinks that the node is up. It is fenced before it is powered down, so that
         * no job starts in between. */
        if (!view->has_job && !pool->list_failed_at)
            node_ops_add(core, view->drain ? NODE_OP__ACTION__POWER_DOWN : NODE_OP__ACTION__FENCE,
                         node->name, NULL);
    } else if (view->drain == NODE_GROUP__DRAIN__FENCE ||
               (view->off && !view->drain && (view->silent || (leaving && node->wanted)))) {
        node_ops_add(core, NODE_OP__ACTION__RESUME, node->name, NULL);
    } else if (node->wanted && !only_observes(core, node, "start an instance for") &&
               !pool->list_failed_at && pool_has_choice(core, pool)) {
        if (!view->off)
            ARENA_PUSH(core->arena, starts->items, starts->count, node);
        else if (view->power == NODE_GROUP__POWER__OFF)
            node_ops_add(core, NODE_OP__ACTION__POWER_UP, node->name, NULL);
    }
}

static void mark_for_replacement(struct core *core, struct cloud_node *node, const char *why)
{
    if (node->replace_reason || !node->wanted)
        return;
    node->replace_reason = why;
    path_note(core, PATH_INSTANCE_REPLACED);
    outbox_log(core, LOG_LEVEL_WARNING, "replacing the instance of %s: %s", node->name, why);
    if (!node->booted)
        pool_failures_note_lost_boot(core, node);
}

static void begin_stop(struct core *core, struct cloud_node *node)
{
    outbox_log(core, LOG_LEVEL_INFO, "destroying the instance of %s: %s", node->name,
               node->replace_reason ? node->replace_reason : "nothing needs it");
    node->stage = STORED_INSTANCE__STAGE__STOPPING;
    node->called_at = 0;
    node->powered_up = false;
    pool_state_save_node(core, node, URGENT);
}

static void retire(struct core *core, struct cloud_node *node, const struct scheduler_view *view)
{
    /* Its reservation may only seem to be over, or to be missing. */
    bool may_be_wanted = !node->replace_reason &&
                         (core->clock->passed < core->clock->now || identity_awaits_claims(core));
    if (view->has_job || may_be_wanted || only_observes(core, node, "destroy the instance of"))
        return;
    /* A health drain is not enough as a fence, since it is lifted when the instance is gone. */
    if (core->config->calendar_only || view->off ||
        (view->drain && view->drain != NODE_GROUP__DRAIN__HEALTH))
        begin_stop(core, node);
    else
        node_ops_add(core, NODE_OP__ACTION__FENCE, node->name, NULL);
}

static bool answers(const struct scheduler_view *view)
{
    return !view->silent && !view->off && view->power != NODE_GROUP__POWER__ASKED;
}

/* A scheduler that has just started has heard from no node yet. */
bool instance_is_up(struct core *core, const struct cloud_node *node)
{
    struct scheduler_view view = view_of(core, node, false);
    return node->booted && node->stage == STORED_INSTANCE__STAGE__STARTED &&
           !node->replace_reason && !node->end_reason && view.group &&
           (answers(&view) || view.group->unheard);
}

/* Slurm hears only from an instance that it has waited for, so that counts before any listing.
 * Returns whether it is alive. */
static bool note_if_alive(struct core *core, struct cloud_node *node,
                          const struct scheduler_view *view)
{
    struct pool_state *pool = node->pool;
    bool is_heard = view->power == NODE_GROUP__POWER__ON && node->id && !node->end_reason;
    if (!answers(view) || !(is_heard || (node->listed && !node->is_pending)) ||
        polling_status(core).seen_poll < (core->config->calendar_only ? 0 : node->launch_poll))
        return false;
    node->last_alive_at = core->clock->now_ms;
    if (node->booted)
        return true;
    node->booted = true;
    node->failed = node->powered_up = false;
    if (node->launched_ms)
        pool_state_add_boot(pool, core->clock->wall_ms - node->launched_ms);
    pool_failures_note_boot(core, pool);
    pool_state_save_node(core, node, LAZY);
    return true;
}

static void review_present(struct core *core, struct cloud_node *node,
                           const struct scheduler_view *view)
{
    const struct pool_state *pool = node->pool;
    bool is_starting = node->stage == STORED_INSTANCE__STAGE__STARTING;
    bool repeatable = is_starting && pool->config->has_tokens && node->token && !node->is_spent;
    bool is_alive = note_if_alive(core, node, view);
    bool missing = node->end_reason ||
                   (!node->listed && !is_alive &&
                    pool->listed_as_of >
                        MAX(node->settles_at, node->listed_at + (int64_t)pool->config->settle_ms));
    if (node->end_reason)
        mark_for_replacement(core, node, node->end_reason);
    else if (view->off && polling_status(core).seen_poll >= node->launch_poll)
        mark_for_replacement(core, node, "the scheduler has powered it down");
    else if (missing && !repeatable)
        mark_for_replacement(core, node,
                             is_starting ? "its start has left no instance" : "it has vanished");
    else if (!pool->list_failed_at &&
             core->clock->now_ms - node->last_alive_at > (int64_t)pool->config->boot_timeout_ms)
        mark_for_replacement(core, node,
                             node->booted ? "it has stopped answering" : "it did not boot in time");

    if (node->replace_reason && missing && !node->booted &&
        view->power == NODE_GROUP__POWER__ASKED) {
        if (!only_observes(core, node, "replace the instance of"))
            begin_stop(core, node); /* The job that waits for it cannot be running on it. */
    } else if (!node->wanted || node->replace_reason) {
        retire(core, node, view);
    } else if (view->drain == NODE_GROUP__DRAIN__FENCE) {
        node_ops_add(core, NODE_OP__ACTION__RESUME, node->name, NULL);
    } else if (repeatable && !only_observes(core, node, "start an instance for")) {
        launch_again(core, node);
    } else if (node->address && !node->address_told) {
        node_ops_add(core, NODE_OP__ACTION__SET_ADDRESS, node->name, node->address);
    } else if (core->nodes->cloud->kept_up && node->reservation && !view->has_job &&
               view->power == NODE_GROUP__POWER__ON && !view->drain && !view->silent) {
        node_ops_add(core, NODE_OP__ACTION__KEEP_UP, node->name, NULL);
    }
}

static void review_stopping(struct core *core, struct cloud_node *node, CloudCall *stops)
{
    const struct pool_state *pool = node->pool;
    bool nameless = pool->config->has_tokens && !node->id;
    bool again =
        node->listed && pool->listed_as_of > node->called_at + (int64_t)pool->config->poll_ms / 2;
    if (!nameless && !node->end_reason && (!node->called_at || again)) {
        Instance *instance = PB_NEW(core->arena, instance);
        instance->node = pb_text(node->name);
        instance->id = text_or_empty(node->id);
        if (!only_observes(core, node, "destroy the instance of"))
            PB_ADD(core->arena, stops, instances, instance);
    } else if (node->end_reason ||
               (!node->listed && pool->listed_as_of > MAX(node->called_at, node->settles_at))) {
        if (node->end_reason) {
            text_keep(&node->ended_id, node->id);
            node->ended_at = core->clock->now_ms;
        }
        pool_state_clear_node(core, node);
        node_ops_review_soon(core);
    }
}

void instance_review(struct core *core, struct cloud_node *node, bool has_job,
                     struct pool_needs *needs)
{
    const Pool *config = node->pool->config;
    struct scheduler_view view = view_of(core, node, has_job);
    bool is_settled = node_ops_are_settled(core);
    if (node->stage && !node->last_alive_at) {
        /* The node was just loaded, and a call from before the restart may still be running. */
        node->last_alive_at = node->listed_at = core->clock->now_ms;
        node->settles_at =
            core->clock->now_ms +
            (int64_t)(config->settle_ms + (node->stage == STORED_INSTANCE__STAGE__STARTED
                                               ? 0
                                               : config->call_timeout_ms));
    }
    if (is_settled)
        follow_scheduler(core, node, &view);
    node->wanted = why_wanted(core, node, &view);
    node->unwanted_at = node->wanted || !node->stage ? 0
                        : node->unwanted_at          ? node->unwanted_at
                                                     : core->clock->now_ms;
    /* A scheduler that was down may have forgotten the address. */
    node->address_told &= !polling_status(core).has_failed;
    if (node->calling || !node->pool->listed_as_of)
        return;
    if (node->stage == STORED_INSTANCE__STAGE__STOPPING)
        review_stopping(core, node, needs->stops);
    else if (is_settled && node->stage)
        review_present(core, node, &view);
    else if (is_settled)
        review_absent(core, node, &view, &needs->starts);
}

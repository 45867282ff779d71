/* One cloud node's next step, from its state alone.
 *
 * An instance is started only once the scheduler waits for it, since Slurm ignores a node that
 * booted before it asked. It is destroyed only once a look shows that the scheduler can start no
 * job on it and runs none. */
#include "core/fleet.h"
#include "core/health.h"
#include "core/observe.h"
#include "core/outbox.h"
#include "core/upkeep.h"

#define FAILED_BOOTS_MAX 3

/* What the scheduler sees. */
struct sight {
    const NodeGroup *group; /* NULL if it has no such node */
    NodeGroup__Power power;
    NodeGroup__Drain drain;
    bool silent, has_job;
    bool off; /* powered down, or on its way there */
};

static struct sight look_at(struct core *core, const struct cloud_node *node, bool has_job)
{
    const NodeGroup *group = machine_group_of(core->machine, node->number);
    if (!group)
        return (struct sight){.silent = true, .off = true};
    return (struct sight){group,
                          group->power,
                          group->drain,
                          group->silent,
                          has_job,
                          group->power == NODE_GROUP__POWER__OFF ||
                              group->power == NODE_GROUP__POWER__WAKING ||
                              group->power == NODE_GROUP__POWER__LEAVING};
}

static const char *why_wanted(struct core *core, const struct cloud_node *node,
                              const struct sight *sight)
{
    if (sight->has_job && (node->stage || sight->power == NODE_GROUP__POWER__ASKED))
        return node->reservation ? "reserved" : "it has a job";
    if (!node->in_table || !sight->group ||
        (sight->drain == NODE_GROUP__DRAIN__OTHER && !node->stage))
        return NULL;
    if (node->reservation)
        return "reserved";
    if (node->booted && health_has_to_clean(core, node->number))
        return "it is being cleaned up";
    return node->asked ? "the scheduler asks for it" : NULL;
}

/* The look corrects the wish, since a call of the power programs may be lost. */
static void follow_scheduler(struct core *core, struct cloud_node *node, const struct sight *sight)
{
    bool asked = node->asked;
    if (!sight->power)
        return;
    if (sight->off || node->reservation)
        asked = false; /* What was powered up for a reservation goes with it. */
    else if (sight->power == NODE_GROUP__POWER__ASKED && sight->has_job)
        asked = true;
    if (asked != node->asked) {
        node->asked = asked;
        fleet_save_node(core, node, LAZY);
    }
}

static bool only_observes(struct core *core, struct cloud_node *node, const char *verb)
{
    if (core->config.policy->observes && !node->would_logged)
        observe_log(core, arena_printf(core->arena, "%s %s", verb, node->name));
    return node->would_logged = core->config.policy->observes;
}

static void review_absent(struct core *core, struct cloud_node *node, const struct sight *sight)
{
    const struct fleet *fleet = node->fleet;
    bool leaving = sight->power == NODE_GROUP__POWER__LEAVING;
    bool is_up = sight->power == NODE_GROUP__POWER__ON || sight->power == NODE_GROUP__POWER__ASKED;
    node->powered_up &= node->wanted != NULL;
    node->would_logged &= node->wanted != NULL;
    if (!sight->group || !node->in_table || node->has_surplus ||
        sight->drain == NODE_GROUP__DRAIN__OTHER ||
        (sight->has_job && sight->power != NODE_GROUP__POWER__ASKED))
        return;
    bool expected = sight->power == NODE_GROUP__POWER__ASKED
                        ? !sight->silent && sight->drain != NODE_GROUP__DRAIN__FENCE
                        : node->powered_up;
    if (is_up && !expected) {
        /* The scheduler thinks that it is there. Only a fence makes it safe to say otherwise. */
        if (!sight->has_job && !fleet->list_error.text[0])
            upkeep_step(core, sight->drain ? NODE_OP__ACTION__POWER_DOWN : NODE_OP__ACTION__FENCE,
                        node->name, NULL);
    } else if (sight->drain == NODE_GROUP__DRAIN__FENCE ||
               (sight->off && !sight->drain && (sight->silent || (leaving && node->wanted)))) {
        upkeep_step(core, NODE_OP__ACTION__RESUME, node->name, NULL);
    } else if (node->wanted && !only_observes(core, node, "start an instance for") &&
               !fleet->list_error.text[0] && provision_has_choice(core, fleet)) {
        if (!sight->off)
            provision_start(core, node);
        else if (sight->power == NODE_GROUP__POWER__OFF)
            upkeep_step(core, NODE_OP__ACTION__POWER_UP, node->name, NULL);
    }
}

static void doom(struct core *core, struct cloud_node *node, const char *why)
{
    struct fleet *fleet = node->fleet;
    if (node->doom || !node->wanted)
        return;
    node->doom = why;
    core->paths[PATH_INSTANCE_REPLACED]++;
    outbox_log(core, LOG_LEVEL_WARNING, "replacing the instance of %s: %s", node->name, why);
    node->failed |= !node->booted;
    if (!node->booted && ++fleet->failed_boots >= FAILED_BOOTS_MAX)
        error_set(&fleet->why_short, "the instances of pool %s do not boot", fleet->name);
}

static void begin_stop(struct core *core, struct cloud_node *node)
{
    outbox_log(core, LOG_LEVEL_INFO, "destroying the instance of %s: %s", node->name,
               node->doom ? node->doom : "nothing needs it");
    node->stage = STORED_INSTANCE__STAGE__STOPPING;
    node->called_at = 0;
    node->powered_up = false;
    fleet_save_node(core, node, URGENT);
}

static void retire(struct core *core, struct cloud_node *node, const struct sight *sight)
{
    if (sight->has_job || only_observes(core, node, "destroy the instance of"))
        return;
    /* A drain for health is no fence: it is lifted when the node is gone. */
    if (core->config.calendar_only || sight->off ||
        (sight->drain && sight->drain != NODE_GROUP__DRAIN__HEALTH))
        begin_stop(core, node);
    else
        upkeep_step(core, NODE_OP__ACTION__FENCE, node->name, NULL);
}

static void note_signs_of_life(struct core *core, struct cloud_node *node,
                               const struct sight *sight)
{
    struct fleet *fleet = node->fleet;
    bool answers = !sight->silent && !sight->off && sight->power != NODE_GROUP__POWER__ASKED;
    if (!answers || !node->listed || node->pending ||
        core->scheduler.seen_poll < (core->config.calendar_only ? 0 : node->launch_poll))
        return;
    node->well_at = core->now_ms;
    if (node->booted)
        return;
    node->booted = true;
    node->failed = node->powered_up = false;
    fleet->failed_boots = 0;
    if (node->launched_ms)
        fleet_note_boot(core, fleet, core->wall_ms - node->launched_ms);
    fleet_save_node(core, node, LAZY);
}

static void review_present(struct core *core, struct cloud_node *node, const struct sight *sight)
{
    const struct fleet *fleet = node->fleet;
    bool is_starting = node->stage == STORED_INSTANCE__STAGE__STARTING;
    bool repeatable = is_starting && fleet->pool->has_tokens && node->token;
    note_signs_of_life(core, node, sight);
    bool missing = !node->listed &&
                   fleet->listed_as_of >
                       MAX(node->settles_at, node->listed_at + (int64_t)fleet->pool->settle_ms);
    if (sight->off && core->scheduler.seen_poll >= node->launch_poll)
        doom(core, node, "the scheduler has powered it down");
    else if (missing && !repeatable)
        doom(core, node, is_starting ? "its start has left no instance" : "it has vanished");
    else if (core->now_ms - node->well_at > (int64_t)fleet->pool->boot_timeout_ms)
        doom(core, node, node->booted ? "it has stopped answering" : "it did not boot in time");

    if (node->doom && missing && !node->booted && sight->power == NODE_GROUP__POWER__ASKED) {
        if (!only_observes(core, node, "replace the instance of"))
            begin_stop(core, node); /* The job that waits for it cannot be running on it. */
    } else if (!node->wanted || node->doom) {
        retire(core, node, sight);
    } else if (sight->drain == NODE_GROUP__DRAIN__FENCE) {
        upkeep_step(core, NODE_OP__ACTION__RESUME, node->name, NULL);
    } else if (repeatable && !only_observes(core, node, "start an instance for")) {
        provision_start(core, node);
    } else if (node->address && !node->address_told) {
        upkeep_step(core, NODE_OP__ACTION__SET_ADDRESS, node->name, node->address);
    } else if (core->cloud->kept_up && node->reservation && !sight->has_job &&
               sight->power == NODE_GROUP__POWER__ON && !sight->drain && !sight->silent) {
        upkeep_step(core, NODE_OP__ACTION__KEEP_UP, node->name, NULL);
    }
}

static void review_stopping(struct core *core, struct cloud_node *node, CloudCall *stops)
{
    const struct fleet *fleet = node->fleet;
    bool nameless = fleet->pool->has_tokens && !node->id;
    bool again =
        node->listed && fleet->listed_as_of > node->called_at + (int64_t)fleet->pool->poll_ms / 2;
    if (!nameless && (!node->called_at || again)) {
        Instance *instance = PB_NEW(core->arena, instance);
        instance->node = pb_text(node->name);
        instance->id = text_or_empty(node->id);
        if (!only_observes(core, node, "destroy the instance of"))
            PB_ADD(core->arena, stops, instances, instance);
    } else if (!node->listed && fleet->listed_as_of > MAX(node->called_at, node->settles_at)) {
        fleet_clear_node(core, node);
        upkeep_soon(core);
    }
}

void instance_review(struct core *core, struct cloud_node *node, bool has_job, CloudCall *stops)
{
    const Pool *pool = node->fleet->pool;
    struct sight sight = look_at(core, node, has_job);
    bool current = upkeep_is_current(core);
    if (node->stage && !node->well_at) {
        /* It comes from the store, and a call of the last run may still be under way. */
        node->well_at = node->listed_at = core->now_ms;
        node->settles_at =
            core->now_ms +
            (int64_t)(pool->settle_ms +
                      (node->stage == STORED_INSTANCE__STAGE__STARTED ? 0 : pool->call_timeout_ms));
    }
    if (current)
        follow_scheduler(core, node, &sight);
    node->wanted = why_wanted(core, node, &sight);
    node->unwanted_at = node->wanted || !node->stage ? 0
                        : node->unwanted_at          ? node->unwanted_at
                                                     : core->now_ms;
    /* A scheduler that was down may have forgotten. */
    node->address_told &= !core->scheduler.error.text[0];
    if (node->calling || !node->fleet->listed_as_of)
        return;
    if (node->stage == STORED_INSTANCE__STAGE__STOPPING)
        review_stopping(core, node, stops);
    else if (current && node->stage)
        review_present(core, node, &sight);
    else if (current)
        review_absent(core, node, &sight);
}

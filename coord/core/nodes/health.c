#include "nodes/health.h"

#include <uthash.h>

#include "nodes/cloud.h"
#include "nodes/health_drains.h"
#include "nodes/health_state.h"
#include "nodes/node_ops.h"
#include "nodes/state.h"
#include "partition/inventory.h"
#include "partition/observe.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "paxos/register.h"
#include "plan/access.h"
#include "plan/record.h"
#include "runtime/outbox.h"

/* The shell runs fewer probes than this at a time. This bounds its queue. */
#define PROBES_OUT_MAX 256
#define FAILURE_LENGTH_MAX 120
#define AWAITED_INTERVAL_MS 10000

/* Marks the node for draining, or unmarks it, within the check's max_drained. */
static void update_mark(struct core *core, struct node_check *node_check)
{
    struct check_state *check = node_check->check;
    const NodeGroup *group = machine_group_of(partition_machine(core), node_check->number);
    /* A node fails its checks while it reboots. Its update decides what becomes of it. */
    bool fails = health_state_failure(node_check) && !core->config->policy->observes &&
                 !(group && group->update);
    if (fails == node_check->drains)
        return;
    uint64_t allowed = (uint64_t)nodeset_count(machine_present(partition_machine(core))) *
                       (fails ? check->config->max_percent : 0) / 100;
    if (fails && check->drained >= MAX(allowed, check->config->max_percent > 0)) {
        if (!check->capped)
            outbox_log(core, LOG_LEVEL_ERROR,
                       "check %s has drained as many nodes as it may (max_drained); those that "
                       "fail now stay in service",
                       check->name);
        path_note_if(core, PATH_DRAIN_CAPPED, !check->capped);
        check->capped = true;
        return;
    }
    node_check->drains = fails;
    check->drained = fails ? check->drained + 1 : check->drained - 1;
    check->capped &= check->drained > 0;
    path_note_if(core, PATH_NODE_UNHEALTHY, fails);
    core->nodes->health->marks_changed = true;
    health_state_save(core, node_check, URGENT);
    node_ops_review_soon(core);
}

static void probe(struct core *core, struct node_check *node_check, Probe__Action action)
{
    Probe *request = PB_NEW(core->arena, probe);
    request->action = action;
    request->check = node_check->check->name;
    request->node = node_check->name;
    request->reservation = action ? text_or_empty(node_check->reservation) : "";
    request->user = action ? text_or_empty(node_check->user) : "";
    node_check->probing = true;
    node_check->began_at = action ? node_check->began_at : core->clock->now_ms;
    core->nodes->health->probes_out++;
    outbox_add(core, (struct effect){EFFECT_PROBE, .bytes = pb_pack(core->arena, request)});
}

static void clear(struct core *core, struct node_check *node_check)
{
    text_keep(&node_check->reservation, NULL);
    text_keep(&node_check->user, NULL);
    text_keep(&node_check->script_failure, NULL);
    node_check->prepared = false;
    health_state_save(core, node_check, LAZY);
}

static bool is_stale(const struct node_check *node_check)
{
    return node_check->reservation &&
           !text_equal(node_check->reservation, text_or_empty(node_check->due));
}

/* Starts the prepare or cleanup script if one is due, and returns whether it did. */
static bool run_due_script(struct core *core, struct node_check *node_check)
{
    const HealthCheck *config = node_check->check->config;
    if (core->config->policy->observes || core->clock->now_ms < node_check->retry_at)
        return false;
    if (is_stale(node_check) && config->has_cleanup) {
        probe(core, node_check, PROBE__ACTION__CLEANUP);
        return true;
    }
    if (is_stale(node_check))
        clear(core, node_check);
    if (!node_check->due || node_check->prepared)
        return false;
    text_keep(&node_check->reservation, node_check->due);
    text_keep(&node_check->user, node_check->due_user);
    node_check->prepared = !config->has_prepare;
    health_state_save(core, node_check, URGENT); /* so that a restart knows to clean up */
    if (config->has_prepare)
        probe(core, node_check, PROBE__ACTION__PREPARE);
    return config->has_prepare;
}

static void on_timer(struct core *core, struct timer *timer);

static void run_next_probe(struct core *core, struct node_check *node_check)
{
    const HealthCheck *config = node_check->check->config;
    if (node_check->probing || !config || !node_check->covered ||
        cloud_is_off(core, node_check->number))
        return;
    if (core->nodes->health->probes_out >= PROBES_OUT_MAX) {
        if (!link_is_listed(&node_check->waiting))
            list_append(&core->nodes->health->waiting, &node_check->waiting);
        return;
    }
    if (run_due_script(core, node_check) || !config->has_check)
        return;
    /* The first checks are spread out in time, so that later ones do not all run at once. */
    if (!node_check->check_at)
        node_check->check_at =
            core->clock->now_ms +
            random_draw_between(
                core, 0, MIN((int64_t)config->interval_ms, HASH_COUNT(node_check->check->nodes)));
    if (core->clock->now_ms >= node_check->check_at)
        probe(core, node_check, PROBE__ACTION__CHECK);
    else
        timer_set(core, &node_check->timer, node_check->check_at - core->clock->now_ms, on_timer);
}

static void on_timer(struct core *core, struct timer *timer)
{
    run_next_probe(core, CONTAINER_OF(timer, struct node_check, timer));
}

static void note_result(struct core *core, struct node_check *node_check, char **place,
                        const char *failure)
{
    if (!*place == !failure)
        return;
    text_keep(place, failure ? text_shorten(core->arena, failure, FAILURE_LENGTH_MAX) : NULL);
    outbox_log(core, failure ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s %s check %s%s%s",
               node_check->name, failure ? "fails" : "passes", node_check->check->name,
               failure ? ": " : " again", text_or_empty(*place));
    if (failure && core->config->policy->observes)
        observe_log(core, arena_printf(core->arena, "drain %s", node_check->name));
    health_state_save(core, node_check, LAZY);
}

void health_on_probed(struct core *core, const Probe *done, const char *failure)
{
    struct node_check *node_check =
        health_state_node(health_state_check(core, done->check), done->node);
    const HealthCheck *config = node_check->check->config;
    int64_t later = core->clock->now_ms + (config ? (int64_t)config->interval_ms : 0);
    node_check->probing = false;
    core->nodes->health->probes_out--;
    if (config && done->action == PROBE__ACTION__CHECK) {
        node_check->check_at = later;
        node_check->passed |= !failure;
        node_check->passed_at = failure ? 0 : node_check->began_at;
        if (node_check->is_awaited)
            node_ops_review_soon(core);
        node_check->is_awaited = false;
        note_result(core, node_check, &node_check->check_failure, failure);
    } else if (config && node_check->reservation) {
        bool prepares = done->action == PROBE__ACTION__PREPARE;
        node_check->retry_at = failure ? later : 0;
        note_result(core, node_check, &node_check->script_failure,
                    failure
                        ? arena_printf(core->arena, "%s for %s: %s",
                                       prepares ? "prepare" : "cleanup", done->reservation, failure)
                        : NULL);
        node_check->prepared = prepares && !failure;
        path_note_if(core, PATH_NODE_PREPARED, node_check->prepared);
        if (prepares || failure)
            health_state_save(core, node_check, LAZY);
        else
            clear(core, node_check);
    }
    if (config)
        update_mark(core, node_check);
    struct node_check *next = LIST_FIRST(struct node_check, &core->nodes->health->waiting, waiting);
    if (next) {
        link_remove(&next->waiting);
        run_next_probe(core, next);
    }
    run_next_probe(core, node_check);
}

static void update_coverage(struct core *core, struct check_state *check)
{
    const nodeset *covered = machine_present(partition_machine(core));
    if (check->config && check->config->nodes[0])
        covered =
            nodeset_and(core->arena, covered,
                        machine_parse(core->arena, partition_machine(core), check->config->nodes));
    const uint32_t *numbers = nodeset_members(core->arena, covered);
    for (uint32_t i = 0, count = check->config ? nodeset_count(covered) : 0; i < count; i++)
        health_state_node(check, machine_name(partition_machine(core), numbers[i]));
    EACH_NODE_CHECK (node_check, check) {
        node_check->number = partition_node_number(core, node_check->name);
        node_check->covered = check->config && roaring_bitmap_contains(covered, node_check->number);
    }
}

static void find_claims(struct core *core, const struct check_state *check)
{
    struct occupants present = calendar_during(core->arena, partition_calendar(core),
                                               core->clock->now, core->clock->now + 1);
    for (size_t i = 0; i < present.count; i++) {
        const struct occupant *occupant = present.items[i];
        if (occupant->use != USE_COMMITTED || occupant->maintenance || occupant->amount)
            continue;
        const uint32_t *numbers = nodeset_members(core->arena, occupant->nodes);
        for (uint32_t k = nodeset_count(occupant->nodes); k--;) {
            struct node_check *node_check =
                health_state_find(check, machine_name(partition_machine(core), numbers[k]));
            if (node_check)
                node_check->claim = occupant;
        }
    }
}

static void review_node(struct core *core, struct node_check *node_check)
{
    const struct occupant *claim = node_check->claim;
    const char *tag = claim ? record_native_tag(core->arena, claim->holder, claim->slot) : "";
    node_check->claim = NULL;
    if (!text_equal(tag, text_or_empty(node_check->due))) {
        const Record *record =
            claim ? register_chosen(core, entry_find(core, claim->holder)) : NULL;
        const Access *access = record ? record->spec->access : NULL;
        text_keep(&node_check->due, tag);
        text_keep(&node_check->due_user,
                  !record ? NULL
                  : access_admitted(access).count == 1 && access->users[0][0] != '@'
                      ? access->users[0]
                      : record->creator);
        node_check->retry_at = 0;
    }
    /* A cloud node's failures end with its instance. */
    bool absent = !node_check->covered || cloud_is_off(core, node_check->number);
    if (absent ? node_check->check_failure || node_check->reservation
               : node_check->check_failure && !node_check->check->config->has_check) {
        text_keep(&node_check->check_failure, NULL);
        clear(core, node_check);
    }
    node_check->passed |= absent || !node_check->check->config->has_check;
    update_mark(core, node_check);
    if (!timer_is_set(&node_check->timer) || is_stale(node_check) ||
        (node_check->due && !node_check->prepared))
        run_next_probe(core, node_check);
}

void health_review(struct core *core)
{
    struct health *health = core->nodes->health;
    if (!health || !polling_status(core).seen)
        return;
    EACH_CHECK (check, core) {
        if (health->groups_hash != inventory_nodes_hash(core))
            update_coverage(core, check);
        if (check->config && (check->config->has_prepare || check->config->has_cleanup))
            find_claims(core, check);
        EACH_NODE_CHECK (node_check, check)
            review_node(core, node_check);
    }
    health->groups_hash = inventory_nodes_hash(core);
    /* Poll first, so that a drain that an administrator has just made is not overwritten or
     * lifted. */
    if (health->marks_changed)
        node_ops_poll_again(core);
    else if (node_ops_are_settled(core))
        health_drains_reconcile(core);
    health->marks_changed = false;
}

bool health_has_to_clean(struct core *core, uint32_t node)
{
    EACH_CHECK (check, core) {
        const struct node_check *node_check =
            health_state_find(check, machine_name(partition_machine(core), node));
        if (node_check && node_check->reservation && !node_check->script_failure &&
            !core->config->policy->observes)
            return true;
    }
    return false;
}

const char *health_await_pass(struct core *core, const char *node, int64_t since_ms)
{
    const char *why = NULL;
    EACH_CHECK (check, core) {
        struct node_check *node_check = health_state_find(check, node);
        if (!node_check || !node_check->covered || !check->config || !check->config->has_check ||
            node_check->passed_at >= since_ms)
            continue;
        why = arena_printf(core->arena, "check %s: %s", check->name,
                           node_check->check_failure ? node_check->check_failure
                                                     : "it has not passed");
        node_check->is_awaited = true;
        node_check->check_at =
            MIN(node_check->check_at, node_check->began_at < since_ms
                                          ? core->clock->now_ms
                                          : node_check->began_at + AWAITED_INTERVAL_MS);
        run_next_probe(core, node_check);
    }
    return why;
}

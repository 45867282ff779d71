#include "nodes/cloud.h"

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/hostset.h"
#include "nodes/capacity.h"
#include "nodes/demand.h"
#include "nodes/launch.h"
#include "nodes/lead_time.h"
#include "nodes/node_ops.h"
#include "nodes/pool_failures.h"
#include "nodes/state.h"
#include "partition/inventory.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

/* Jobs are in the calendar from time 0, so this also finds those that have overrun their limit. */
static nodeset *find_busy(struct core *core)
{
    nodeset *busy = nodeset_new(core->arena);
    struct occupants jobs = calendar_obstacles(core->arena, partition_calendar(core), 0, 1);
    for (size_t i = 0; i < jobs.count; i++)
        if (jobs.items[i]->use == USE_JOB)
            nodeset_add_all(busy, jobs.items[i]->nodes);
    return busy;
}

/* Has the claims say anew whether their nodes are up, and why not. */
static void review_late_nodes(struct core *core, struct pool_state *pool)
{
    uint64_t cause = hash_text(0, pool_failures_cause(pool));
    nodeset *changed = nodeset_new(core->arena);
    for (struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        bool is_late =
            node->claim && node->claim->start <= core->clock->now && !instance_is_up(core, node);
        if (is_late != node->is_late || (is_late && cause != pool->late_cause))
            roaring_bitmap_add(changed, node->number);
        node->is_late = is_late;
    }
    pool->late_cause = cause;
    if (!nodeset_is_empty(changed))
        partition_review_claims(core, changed, core->clock->now, core->clock->now + 1);
}

/* How often an idle node must be kept up; 0 if the scheduler never powers one down. */
static int64_t keep_up_ms(struct core *core)
{
    return inventory_foreign(core)->idle_limit * 1000 / 4;
}

static void review_pool(struct core *core, struct pool_state *pool)
{
    const nodeset *busy = find_busy(core);
    struct pool_needs needs = {.stops = PB_NEW(core->arena, cloud_call)};
    demand_find(core, pool);
    capacity_review(core, pool);
    for (struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        instance_review(core, node, roaring_bitmap_contains(busy, node->number), &needs);
        /* A node that has booted, or whose job has ended, is kept up only once a poll shows it. */
        if (node->stage && node->reservation && keep_up_ms(core))
            polling_refresh_after(core, keep_up_ms(core));
    }
    for (size_t i = 0;
         i < pool->surplus_count && node_ops_are_settled(core) && !core->config->policy->observes;
         i++) {
        /* If the node is busy, either of its two instances may be running the job. */
        const struct cloud_node *node = pool_state_find_node(pool, pool->surplus[i]->node);
        if (node->id && !text_equal(node->id, pool->surplus[i]->id) &&
            !roaring_bitmap_contains(busy, node->number))
            PB_ADD(core->arena, needs.stops, instances, pool->surplus[i]);
    }
    launch_nodes(core, pool, needs.starts);
    pool->waiting = 0;
    for (struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        lead_time_review(core, node, node->claim);
        pool->waiting += node->wanted && !node->stage;
    }
    review_late_nodes(core, pool);
    provision_stop(core, pool, needs.stops);
    provision_name(core, pool);
    provision_list(core, pool);
}

static void write_hosts(struct core *core)
{
    struct text lines = {.arena = core->arena};
    for (const struct pool_state *pool = core->nodes->cloud->pools; pool; pool = pool->next)
        for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next)
            if (node->address)
                text_addf(&lines, "%s %s\n", node->address, node->name);
    outbox_add_now(core, (struct effect){EFFECT_HOSTS, .name = text_string(&lines)});
    core->nodes->cloud->hosts_written = true;
}

void cloud_review(struct core *core)
{
    struct cloud *cloud = core->nodes->cloud;
    if (!cloud || !polling_status(core).seen)
        return;
    cloud->kept_up = keep_up_ms(core) && core->clock->now_ms >= cloud->keep_up_at &&
                     !core->config->policy->observes;
    for (struct pool_state *pool = cloud->pools; pool; pool = pool->next) {
        if (pool->config)
            review_pool(core, pool);
        pool_failures_review_shortage(core, pool);
    }
    if (!cloud->hosts_written && !core->config->policy->observes)
        write_hosts(core);
}

void cloud_on_op_done(struct core *core, const NodeOp *op)
{
    if (op->action == NODE_OP__ACTION__KEEP_UP)
        core->nodes->cloud->keep_up_at = core->clock->now_ms + keep_up_ms(core);
    for (size_t i = 0; i < op->n_nodes; i++) {
        struct cloud_node *node = pool_state_find_in_table(core, op->nodes[i]);
        if (node && op->action == NODE_OP__ACTION__POWER_UP)
            node->powered_up = true;
        if (node && op->action == NODE_OP__ACTION__SET_ADDRESS)
            node->address_told = text_equal(text_or_empty(node->address), op->addresses[i]);
    }
}

nodeset *cloud_not_ready(struct core *core, const nodeset *nodes, int64_t start)
{
    nodeset *found = nodeset_new(core->arena);
    const uint32_t *numbers = core->nodes->cloud ? nodeset_members(core->arena, nodes) : NULL;
    for (uint32_t i = 0, count = numbers ? nodeset_count(nodes) : 0; i < count; i++) {
        const struct cloud_node *node =
            pool_state_find_in_table(core, machine_name(partition_machine(core), numbers[i]));
        if (node && (start - lead_time_of_pool(node->pool) > core->clock->now ||
                     cloud_is_off(core, numbers[i])))
            roaring_bitmap_add(found, numbers[i]);
    }
    return found;
}

static void note_asked(struct core *core, struct hostset hosts, bool asked)
{
    struct words names = hostlist_names(core->arena, hostset_fold(core->arena, hosts));
    for (size_t i = 0; i < names.count; i++) {
        struct cloud_node *node = pool_state_find_in_table(core, names.items[i]);
        if (node && node->asked != asked) {
            node->asked = asked;
            pool_state_save_node(core, node, URGENT);
        }
    }
}

Reply *cloud_on_power(struct core *core, const Request *request)
{
    struct arena *arena = core->arena;
    struct hostset named = hostset_parse(arena, request->power->nodes), unknown = named;
    PB_EACH (Pool, pool, core->config->policy, pools)
        unknown = hostset_minus(arena, unknown, hostset_parse(arena, pool->nodes));
    struct hostset known = hostset_minus(arena, named, unknown);
    if (request->caller->is_operator)
        note_asked(core, known, request->power->up);
    if (known.count)
        node_ops_poll_again(core);
    if (unknown.count)
        return reply_failure(core, FAILURE__STATUS__REFUSED, "unknown_host",
                             "no pool of %s has %s; see 'resv cloud'", core->self->name,
                             text_shorten(arena, hostset_fold(arena, unknown), 200));
    return reply_new(core);
}

void cloud_charge_lead(struct core *core)
{
    /* Prices are known only after a poll. */
    if (!core->nodes->cloud || !polling_status(core).seen)
        return;
    for (struct pool_state *pool = core->nodes->cloud->pools; pool; pool = pool->next)
        for (struct cloud_node *node = pool->nodes; node; node = node->hh.next)
            if (node->number != UINT32_MAX)
                lead_time_charge(core, node);
}

void cloud_on_change(struct core *core)
{
    for (struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL; pool;
         pool = pool->next)
        pool->capacity.is_stale = true;
}

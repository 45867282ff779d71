#include "nodes/cloud.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/quantity.h"
#include "nodes/lead_time.h"
#include "nodes/node_ops.h"
#include "nodes/pool_state.h"
#include "nodes/state.h"
#include "partition/inventory.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

/* A shortage affects reservations that start within the pool's lead time plus this. */
#define SHORTAGE_SECONDS (2 * MINUTE)
#define LEAK_MS (10 * MINUTE * 1000)

/* Notes which reservation wants each node. Returns the nodes that have jobs. */
static nodeset *find_demand(struct core *core, struct pool_state *pool)
{
    nodeset *busy = nodeset_new(core->arena), *table = nodeset_new(core->arena);
    for (struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        if (node->number == UINT32_MAX)
            node->number = partition_node_number(core, node->name);
        node->reservation = NULL;
        node->claim = NULL;
        roaring_bitmap_add(table, node->number);
    }
    struct occupants near = calendar_during(core->arena, partition_calendar(core), core->clock->now,
                                            core->clock->now + pool->config->lead + 1);
    for (size_t i = near.count; i--;) {
        const struct occupant *occupant = near.items[i];

        if (occupant->use != USE_COMMITTED || occupant->maintenance ||
            !roaring_bitmap_intersect(occupant->nodes, table))
            continue;
        const nodeset *own = nodeset_and(core->arena, occupant->nodes, table);
        const uint32_t *numbers = nodeset_members(core->arena, own);
        for (uint32_t k = nodeset_count(own); k--;) {
            struct cloud_node *node =
                pool_state_find_node(pool, machine_name(partition_machine(core), numbers[k]));
            node->reservation = occupant->holder;
            node->claim = occupant;
        }
    }
    /* Jobs are in the calendar from time 0, so this also finds those that have overrun their
     * limit. */
    struct occupants late = calendar_obstacles(core->arena, partition_calendar(core), 0, 1);
    for (size_t i = 0; i < late.count; i++)
        if (late.items[i]->use == USE_JOB)
            nodeset_add_all(busy, late.items[i]->nodes);
    return busy;
}

/* While no instance can be started, the nodes that lack one are an obstacle in the calendar for the
 * near future. Imminent reservations are then repaired as usual, and later ones are left alone. */
static void review_shortage(struct core *core, struct pool_state *pool)
{
    nodeset *lacking = nodeset_new(core->arena);
    bool in_demand = false;
    for (const struct cloud_node *node = pool->nodes; node && pool->shortage_reason.text[0];
         node = node->hh.next) {
        if (node->in_table && (!node->stage || node->failed))
            roaring_bitmap_add(lacking, node->number);
        in_demand |= node->wanted && node->failed;
    }
    if (!pool->config || (!in_demand && provision_has_choice(core, pool))) {
        pool->shortage_reason.text[0] = '\0';
        roaring_bitmap_clear(lacking);
    }
    struct occupant *shortage = &pool->shortage;
    int64_t end = core->clock->now + (pool->config ? pool->config->lead : 0) + SHORTAGE_SECONDS;
    if (shortage->nodes ? roaring_bitmap_equals(shortage->nodes, lacking) &&
                              end - shortage->end < SHORTAGE_SECONDS / 2
                        : nodeset_is_empty(lacking))
        return;
    path_note_if(core, PATH_POOL_SHORT, !shortage->nodes);
    if (shortage->nodes) {
        partition_remove_obstacle(core, shortage);
        nodeset_free(shortage->nodes);
    }
    *shortage = (struct occupant){0,
                                  end,
                                  nodeset_is_empty(lacking) ? NULL : nodeset_keep(lacking),
                                  "",
                                  pool->shortage_reason.text,
                                  .use = USE_SHORTAGE};
    if (shortage->nodes) {
        partition_add_obstacle(core, shortage);
    }
}

/* How often an idle node must be kept up; 0 if the scheduler never powers one down. */
static int64_t keep_up_ms(struct core *core)
{
    return inventory_foreign(core)->idle_limit * 1000 / 4;
}

static void review_pool(struct core *core, struct pool_state *pool)
{
    const nodeset *busy = find_demand(core, pool);
    CloudCall *stops = PB_NEW(core->arena, cloud_call);
    for (struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        instance_review(core, node, roaring_bitmap_contains(busy, node->number), stops);
        lead_time_review(core, node, node->claim);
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
            PB_ADD(core->arena, stops, instances, pool->surplus[i]);
    }
    provision_stop(core, pool, stops);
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
        review_shortage(core, pool);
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
        if (node &&
            (start - node->pool->config->lead > core->clock->now || cloud_is_off(core, numbers[i])))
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

static char *describe_instance(const struct cloud_node *node)
{
    static char *const stages[] = {"none", "starting", "booting", "stopping"};
    return node->stage == STORED_INSTANCE__STAGE__STARTED && node->booted ? "running"
                                                                          : stages[node->stage];
}

static char *describe_view(const NodeGroup *group)
{
    static char *const powers[] = {"up",          "off", "powering up",
                                   "powering up", "up",  "powering down"};
    if (!group)
        return "unknown";
    if (group->drain)
        return group->drain == NODE_GROUP__DRAIN__FENCE ? "fenced" : "drained";
    return group->silent && (!group->power || group->power == NODE_GROUP__POWER__ON)
               ? "down"
               : powers[group->power];
}

static CloudNodeReport *report_node(struct core *core, const struct cloud_node *node)
{
    const Pool *config = node->pool->config;
    const NodeGroup *group = machine_group_of(partition_machine(core), node->number);
    CloudNodeReport *report = PB_NEW(core->arena, cloud_node_report);
    report->node = pb_text(node->name);
    report->reservation = config ? text_or_empty(node->reservation) : "";
    report->wanted = !config ? ""
                     : node->reservation && node->wanted
                         ? arena_printf(core->arena, "reserved by %s", node->reservation)
                         : text_or_empty(node->wanted);
    report->cloud = describe_instance(node);
    report->scheduler = core->config->calendar_only ? "" : describe_view(group);
    report->instance = text_or_empty(node->id);
    report->address = text_or_empty(node->address);
    report->choice = node->launched_ms && config && node->choice < config->n_choices
                         ? config->choices[node->choice]
                         : "";
    report->ready =
        node->booted && node->stage == STORED_INSTANCE__STAGE__STARTED && !node->replace_reason;
    report->note = node->is_logged_as_observed
                       ? (node->stage && !node->wanted ? "would be destroyed" : "would be started")
                       : text_or_empty(node->replace_reason);
    return report;
}

static PoolReport *report_pool(struct core *core, struct pool_state *pool)
{
    PoolReport *report = PB_NEW(core->arena, pool_report);
    size_t unknown = 0;
    report->name = pool->name;
    report->observes = core->config->policy->observes;
    report->boot_ms = pool->boot_ms;
    report->n_boot_ms = pool->boot_count;
    report->shortage = pool->shortage_reason.text;
    report->error = pool->list_error.text[0] ? pool->list_error.text : pool->call_error.text;
    /* The reservation ids that the last review noted may have been freed since. */
    if (pool->config && polling_status(core).seen)
        find_demand(core, pool);
    for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        const NodeGroup *group = machine_group_of(partition_machine(core), node->number);
        report->node_count += node->in_table;
        report->price = group && node->in_table ? group->price : report->price;
        report->leaked +=
            node->stage && (!pool->config || (node->unwanted_at &&
                                              core->clock->now_ms - node->unwanted_at > LEAK_MS));
        unknown += node->in_table && !group && polling_status(core).seen;
        if (node->stage || (pool->config && node->wanted))
            PB_ADD(core->arena, report, busy, report_node(core, node));
    }
    if (!pool->config) {
        report->error =
            "it is no longer configured, so its instances cannot be destroyed; put it back";
        return report;
    }
    report->nodes = pool->config->nodes;
    report->lead = pool->config->lead;
    if (unknown && !report->error[0])
        report->error = arena_printf(
            core->arena,
            "the scheduler does not have %zu of its nodes; for Slurm, see 'resv slurm-conf'",
            unknown);
    return report;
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

void cloud_report(struct core *core, Reply *reply)
{
    for (struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL; pool;
         pool = pool->next) {
        PoolReport *report = report_pool(core, pool);
        if (pool->config || report->n_busy)
            PB_ADD(core->arena, reply, pools, report);
    }
}

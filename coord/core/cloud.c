#include "core/cloud.h"

#include "base/hostlist.h"
#include "base/quantity.h"
#include "core/claims.h"
#include "core/fleet.h"
#include "core/offers.h"
#include "core/outbox.h"
#include "core/reply.h"
#include "core/upkeep.h"

/* A shortage counts for what starts within the pool's lead and this. */
#define SHORTAGE_SECONDS (2 * MINUTE)
#define LEAK_MS (10 * MINUTE * 1000)

/* Notes which reservation wants each node. Returns the nodes that have jobs. */
static nodeset *find_demand(struct core *core, struct fleet *fleet)
{
    nodeset *busy = nodeset_new(core->arena), *table = nodeset_new(core->arena);
    for (struct cloud_node *node = fleet->nodes; node; node = node->hh.next) {
        if (node->number == UINT32_MAX)
            node->number = machine_number(core->machine, node->name);
        node->reservation = NULL;
        roaring_bitmap_add(table, node->number);
    }
    struct occupants near =
        calendar_during(core->arena, core->calendar, core->now, core->now + fleet->pool->lead + 1);
    for (size_t i = near.count; i--;) {
        const struct occupant *occupant = near.items[i];

        if (occupant->use != USE_COMMITTED || occupant->maintenance ||
            !roaring_bitmap_intersect(occupant->nodes, table))
            continue;
        const nodeset *own = nodeset_and(core->arena, occupant->nodes, table);
        const uint32_t *numbers = nodeset_members(core->arena, own);
        for (uint32_t k = nodeset_count(own); k--;)
            fleet_find_node(fleet, machine_name(core->machine, numbers[k]))->reservation =
                occupant->holder;
    }
    /* Jobs stand in the calendar from time 0. One that is past its limit is there until a look says
     * otherwise. */
    struct occupants late = calendar_obstacles(core->arena, core->calendar, 0, 1);
    for (size_t i = 0; i < late.count; i++)
        if (late.items[i]->use == USE_JOB)
            nodeset_add_all(busy, late.items[i]->nodes);
    return busy;
}

/* While instances cannot be had, the nodes that lack one stand in the calendar. So their
 * reservations are repaired like any other, and those of next week are left alone. */
static void review_shortage(struct core *core, struct fleet *fleet)
{
    nodeset *lacking = nodeset_new(core->arena);
    bool in_demand = false;
    for (const struct cloud_node *node = fleet->nodes; node && fleet->why_short.text[0];
         node = node->hh.next) {
        if (node->in_table && (!node->stage || node->failed))
            roaring_bitmap_add(lacking, node->number);
        in_demand |= node->wanted && node->failed;
    }
    if (!fleet->pool || (!in_demand && provision_has_choice(core, fleet))) {
        fleet->why_short.text[0] = '\0';
        roaring_bitmap_clear(lacking);
    }
    struct occupant *shortage = &fleet->shortage;
    int64_t end = core->now + (fleet->pool ? fleet->pool->lead : 0) + SHORTAGE_SECONDS;
    if (shortage->nodes ? roaring_bitmap_equals(shortage->nodes, lacking) &&
                              end - shortage->end < SHORTAGE_SECONDS / 2
                        : nodeset_is_empty(lacking))
        return;
    core->paths[PATH_POOL_SHORT] += !shortage->nodes;
    if (shortage->nodes) {
        calendar_remove(core->calendar, shortage);
        claims_review_under(core, shortage);
        offers_note_freed(core);
        nodeset_free(shortage->nodes);
    }
    *shortage = (struct occupant){0,
                                  end,
                                  nodeset_is_empty(lacking) ? NULL : nodeset_keep(lacking),
                                  "",
                                  fleet->why_short.text,
                                  .use = USE_SHORTAGE};
    if (shortage->nodes) {
        calendar_add(core->calendar, shortage);
        claims_review_under(core, shortage);
    }
}

static void review_fleet(struct core *core, struct fleet *fleet)
{
    const nodeset *busy = find_demand(core, fleet);
    CloudCall *stops = PB_NEW(core->arena, cloud_call);
    for (struct cloud_node *node = fleet->nodes; node; node = node->hh.next)
        instance_review(core, node, roaring_bitmap_contains(busy, node->number), stops);
    for (size_t i = 0;
         i < fleet->surplus_count && upkeep_is_current(core) && !core->config.policy->observes;
         i++) {
        /* Either of the two may be the one that runs a job. */
        const struct cloud_node *node = fleet_find_node(fleet, fleet->surplus[i]->node);
        if (node->id && !text_equal(node->id, fleet->surplus[i]->id) &&
            !roaring_bitmap_contains(busy, node->number))
            PB_ADD(core->arena, stops, instances, fleet->surplus[i]);
    }
    provision_stop(core, fleet, stops);
    provision_list(core, fleet);
}

static void write_hosts(struct core *core)
{
    struct text lines = {.arena = core->arena};
    for (const struct fleet *fleet = core->cloud->fleets; fleet; fleet = fleet->next)
        for (const struct cloud_node *node = fleet->nodes; node; node = node->hh.next)
            if (node->address)
                text_addf(&lines, "%s %s\n", node->address, node->name);
    outbox_add_now(core, (struct effect){EFFECT_HOSTS, .name = text_string(&lines)});
    core->cloud->hosts_written = true;
}

void cloud_review(struct core *core)
{
    struct cloud *cloud = core->cloud;
    if (!cloud || !core->scheduler.seen)
        return;
    int64_t idle_limit = core->scheduler.all->idle_limit;
    cloud->kept_up =
        idle_limit && core->now_ms >= cloud->keep_up_at && !core->config.policy->observes;
    for (struct fleet *fleet = cloud->fleets; fleet; fleet = fleet->next) {
        if (fleet->pool)
            review_fleet(core, fleet);
        review_shortage(core, fleet);
    }
    if (!cloud->hosts_written && !core->config.policy->observes)
        write_hosts(core);
}

static struct cloud_node *find_in_table(struct core *core, const char *name)
{
    for (const struct fleet *fleet = core->cloud ? core->cloud->fleets : NULL; fleet;
         fleet = fleet->next) {
        struct cloud_node *node = fleet_find_node(fleet, name);
        if (node && node->in_table)
            return node;
    }
    return NULL;
}

void cloud_on_step_done(struct core *core, const NodeOp *op)
{
    if (op->action == NODE_OP__ACTION__KEEP_UP)
        core->cloud->keep_up_at = core->now_ms + core->scheduler.all->idle_limit * 1000 / 4;
    for (size_t i = 0; i < op->n_nodes; i++) {
        struct cloud_node *node = find_in_table(core, op->nodes[i]);
        if (node && op->action == NODE_OP__ACTION__POWER_UP)
            node->powered_up = true;
        if (node && op->action == NODE_OP__ACTION__SET_ADDRESS)
            node->address_told = text_equal(text_or_empty(node->address), op->addresses[i]);
    }
}

bool cloud_is_off(struct core *core, uint32_t number)
{
    const struct cloud_node *node = find_in_table(core, machine_name(core->machine, number));
    return node && (!node->booted || node->stage != STORED_INSTANCE__STAGE__STARTED);
}

nodeset *cloud_not_ready(struct core *core, const nodeset *nodes, int64_t start)
{
    nodeset *found = nodeset_new(core->arena);
    const uint32_t *numbers = core->cloud ? nodeset_members(core->arena, nodes) : NULL;
    for (uint32_t i = 0, count = numbers ? nodeset_count(nodes) : 0; i < count; i++) {
        const struct cloud_node *node =
            find_in_table(core, machine_name(core->machine, numbers[i]));
        if (node && (start - node->fleet->pool->lead > core->now || cloud_is_off(core, numbers[i])))
            roaring_bitmap_add(found, numbers[i]);
    }
    return found;
}

Reply *cloud_on_wish(struct core *core, const Request *request)
{
    struct words names = {0}, strangers = {0};
    struct error error;
    if (!hostlist_expand(core->arena, request->power->nodes, &names, &error))
        return reply_bad_input(core, &error);
    /* Slurm's user need be no operator: all that it takes is a look at Slurm. */
    if (!request->caller->is_operator && core->config.calendar_only)
        return reply_failure(core, FAILURE__STATUS__REFUSED, "not_allowed",
                             "only operators power nodes up and down");
    for (size_t i = 0; i < names.count; i++) {
        struct cloud_node *node = find_in_table(core, names.items[i]);
        if (!node) {
            words_add(core->arena, &strangers, names.items[i]);
        } else if (request->caller->is_operator && node->asked != request->power->up) {
            node->asked = request->power->up;
            fleet_save_node(core, node, URGENT);
        }
    }
    upkeep_look_again(core);
    if (strangers.count)
        return reply_failure(
            core, FAILURE__STATUS__REFUSED, "unknown_host",
            "no pool of %s has %s; see 'resv cloud'", core->self->name,
            text_shorten(core->arena, hostlist_fold(core->arena, strangers, HOSTLIST_SHORT), 200));
    return reply_new(core);
}

static char *describe_instance(const struct cloud_node *node)
{
    static char *const stages[] = {"none", "starting", "booting", "stopping"};
    return node->stage == STORED_INSTANCE__STAGE__STARTED && node->booted ? "running"
                                                                          : stages[node->stage];
}

static char *describe_sight(const NodeGroup *group)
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
    const Pool *pool = node->fleet->pool;
    const NodeGroup *group = machine_group_of(core->machine, node->number);
    CloudNodeReport *report = PB_NEW(core->arena, cloud_node_report);
    report->node = pb_text(node->name);
    report->reservation = pool ? text_or_empty(node->reservation) : "";
    report->wanted = !pool ? ""
                     : node->reservation && node->wanted
                         ? arena_printf(core->arena, "reserved by %s", node->reservation)
                         : text_or_empty(node->wanted);
    report->cloud = describe_instance(node);
    report->scheduler = core->config.calendar_only ? "" : describe_sight(group);
    report->instance = text_or_empty(node->id);
    report->address = text_or_empty(node->address);
    report->choice = node->launched_ms && pool && node->choice < pool->n_choices
                         ? pool->choices[node->choice]
                         : "";
    report->ready = node->booted && node->stage == STORED_INSTANCE__STAGE__STARTED && !node->doom;
    report->note = node->would_logged
                       ? (node->stage && !node->wanted ? "would be destroyed" : "would be started")
                       : text_or_empty(node->doom);
    return report;
}

static PoolReport *report_fleet(struct core *core, struct fleet *fleet)
{
    PoolReport *report = PB_NEW(core->arena, pool_report);
    size_t strangers = 0;
    report->name = fleet->name;
    report->observes = core->config.policy->observes;
    report->boot_ms = fleet->boot_ms;
    report->n_boot_ms = fleet->boot_count;
    report->shortage = fleet->why_short.text;
    report->error = fleet->list_error.text[0] ? fleet->list_error.text : fleet->call_error.text;
    /* What the last review noted may have been freed since. */
    if (fleet->pool && core->scheduler.seen)
        find_demand(core, fleet);
    for (const struct cloud_node *node = fleet->nodes; node; node = node->hh.next) {
        const NodeGroup *group = machine_group_of(core->machine, node->number);
        report->node_count += node->in_table;
        report->price = group && node->in_table ? group->price : report->price;
        report->leaked +=
            node->stage &&
            (!fleet->pool || (node->unwanted_at && core->now_ms - node->unwanted_at > LEAK_MS));
        strangers += node->in_table && !group && core->scheduler.seen;
        if (node->stage || (fleet->pool && node->wanted))
            PB_ADD(core->arena, report, busy, report_node(core, node));
    }
    if (!fleet->pool) {
        report->error =
            "it is no longer configured, so its instances cannot be destroyed; put it back";
        return report;
    }
    report->nodes = fleet->pool->nodes;
    report->lead = fleet->pool->lead;
    if (strangers && !report->error[0])
        report->error = arena_printf(
            core->arena,
            "the scheduler does not have %zu of its nodes; for Slurm, see 'resv slurm-conf'",
            strangers);
    return report;
}

void cloud_report(struct core *core, Reply *reply)
{
    for (struct fleet *fleet = core->cloud ? core->cloud->fleets : NULL; fleet;
         fleet = fleet->next) {
        PoolReport *report = report_fleet(core, fleet);
        if (fleet->pool || report->n_busy)
            PB_ADD(core->arena, reply, pools, report);
    }
}

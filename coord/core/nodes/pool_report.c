/* The reports of `resv cloud`. */
#include "base/quantity.h"
#include "nodes/cloud.h"
#include "nodes/demand.h"
#include "nodes/lead_time.h"
#include "nodes/pool_failures.h"
#include "nodes/state.h"
#include "partition/partition.h"
#include "partition/polling.h"

#define LEAK_MS (10 * MINUTE * 1000)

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
    /* The pool's types may have changed since the launch. */
    if (node->type && !text_starts(arena_printf(core->arena, "%s ", report->choice),
                                   arena_printf(core->arena, "%s ", node->type)))
        report->choice = node->type;
    report->ready = instance_is_up(core, node);
    report->note = node->is_logged_as_observed
                       ? (node->stage && !node->wanted ? "would be destroyed" : "would be started")
                       : text_or_empty(node->replace_reason);
    return report;
}

static void add_errors(struct core *core, const struct pool_state *pool, PoolReport *report)
{
    const char *const errors[] = {
        pool->list_error.text,
        pool->call_error.text,
        pool->name_error.text,
        pool->warning.text,
        pool->capacity.list_error.text,
        pool->capacity.call_error.text,
        pool->capacity.stall_error.text,
        pool->capacity.shortfall.text,
        pool->boot_error.text[0] && !pool->shortage_kind
            ? arena_printf(core->arena, "an instance has failed: %s", pool->boot_error.text)
            : ""};
    report->shortage = pb_text(pool->shortage_reason.text);
    report->is_halted = pool_is_halted(pool);
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (!errors[i][0] || strstr(report->shortage, errors[i]))
            continue;
        if (report->error[0])
            PB_ADD(core->arena, report, errors, pb_text(errors[i]));
        else
            report->error = pb_text(errors[i]);
    }
}

/* A check that has failed as a whole never got past the credentials. */
static void add_check(struct core *core, const struct pool_check *check, PoolReport *report)
{
    const CloudAnswer *answer = PB_UNPACK(core->arena, cloud_answer, check->answer);
    report->check = check->number;
    report->is_checking = check->is_running;
    if (check->is_running || !answer)
        return;
    PB_SHARE(report, answer, findings);
    if (!answer->outcome)
        return;
    Finding *failure = PB_NEW(core->arena, finding);
    failure->what =
        answer->outcome == CLOUD_ANSWER__OUTCOME__REFUSED ? "credentials" : "connection";
    failure->problem = answer->why;
    report->findings = arena_memdup(core->arena, &failure, sizeof(Finding *));
    report->n_findings = 1;
}

static PoolReport *report_pool(struct core *core, struct pool_state *pool)
{
    PoolReport *report = PB_NEW(core->arena, pool_report);
    size_t unknown = 0;
    report->name = pool->name;
    report->observes = core->config->policy->observes;
    report->boot_ms = pool->boot_ms;
    report->n_boot_ms = pool->boot_count;
    report->capacity->id = text_or_empty(pool->capacity.id);
    report->capacity->count = pool->capacity.id ? pool->capacity.count : 0;
    report->capacity->is_active = pool->capacity.is_active;
    add_errors(core, pool, report);
    /* The reservation ids that the last review noted may have been freed since. */
    if (pool->config && polling_status(core).seen)
        demand_find(core, pool);
    for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        const NodeGroup *group = machine_group_of(partition_machine(core), node->number);
        report->node_count += node->in_table;
        report->late += pool->config && node->is_late && !report->observes;
        report->price = group && node->in_table ? group->price : report->price;
        report->leaked +=
            node->stage && (!pool->config || (node->unwanted_at &&
                                              core->clock->now_ms - node->unwanted_at > LEAK_MS));
        unknown += node->in_table && !group && polling_status(core).seen;
        if (node->stage || (pool->config && node->wanted))
            PB_ADD(core->arena, report, busy, report_node(core, node));
    }
    if (!pool->config) {
        report->error = "it is no longer configured, so what it has in the cloud cannot be given "
                        "back; put it back";
        return report;
    }
    report->nodes = pool->config->nodes;
    report->lead = pool->config->lead;
    report->full_lead = lead_time_of_pool(pool);
    if (unknown && !report->error[0])
        report->error = arena_printf(
            core->arena,
            "the scheduler does not have %zu of its nodes; for Slurm, see 'resv slurm-conf'",
            unknown);
    return report;
}

void cloud_report(struct core *core, const CloudCheck *check, Reply *reply)
{
    for (struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL; pool;
         pool = pool->next) {
        PoolReport *report = report_pool(core, pool);
        if (pool->config && check->number &&
            (!check->n_partitions ||
             words_have(check->partitions, check->n_partitions, core->self->name))) {
            provision_check(core, pool, check->number);
            add_check(core, &pool->check, report);
        }
        if (pool->config || report->n_busy || (pool->capacity.may_exist && pool->capacity.id))
            PB_ADD(core->arena, reply, pools, report);
    }
}

#include "partition/partition_report.h"

#include "partition/inventory.h"
#include "partition/native_state.h"
#include "partition/offers.h"
#include "partition/op_failures.h"
#include "partition/other_jobs.h"
#include "partition/polling.h"
#include "partition/reconcile.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/counts.h"
#include "plan/load.h"
#include "plan/occupancy_steps.h"
#include "plan/queues.h"
#include "runtime/identity.h"

#define REPORTED_JOBS_MAX 100000
#define OCCUPANCY_PAGE 2048

static NodeGroup *part_of(struct core *core, const NodeGroup *group, const nodeset *nodes)
{
    NodeGroup *part = arena_memdup(core->arena, group, sizeof *group);
    part->nodes = machine_fold(core->arena, core->partition->machine, nodes);
    part->node_count = nodeset_count(nodes);
    return part;
}

static char *free_licenses(struct core *core, struct occupants present)
{
    struct counts all = counts_read(core->arena, machine_licenses(core->partition->machine)),
                  free = {0};
    struct occupants holders = {0};
    for (size_t i = 0; i < present.count; i++)
        if (present.items[i]->licenses && present.items[i]->use != USE_WANTED &&
            load_counts_before(present.items[i], core->clock->now + 1))
            ARENA_PUSH(core->arena, holders.items, holders.count, present.items[i]);
    for (const struct counted *item = all.items; item && item < all.items + all.count; item++)
        counts_add(core->arena, &free, item->name,
                   item->count -
                       MIN(item->count, load_of_license(core->arena, holders, item->name)));
    return counts_write(core->arena, free);
}

PartitionNodes *partition_report_nodes(struct core *core)
{
    static const char *const states[] = {"maintenance", "reserved", "shared", "busy", "free"};
    struct arena *arena = core->arena;
    nodeset *in_state[] = {nodeset_new(arena), nodeset_new(arena), nodeset_new(arena),
                           nodeset_new(arena),
                           nodeset_copy(arena, machine_present(core->partition->machine))};
    struct occupants present =
        calendar_during(arena, core->partition->calendar, core->clock->now, core->clock->now + 1);
    for (size_t i = 0; i < present.count; i++) {
        const struct occupant *occupant = present.items[i];
        if (occupant->use != USE_WANTED && occupant->use != USE_SHORTAGE)
            nodeset_add_all(in_state[occupant->maintenance      ? 0
                                     : occupant->use == USE_JOB ? 3
                                     : occupant->amount         ? 2
                                                                : 1],
                            occupant->nodes);
    }
    PartitionNodes *result = PB_NEW(arena, partition_nodes);
    result->is_hidden = inventory_foreign(core)->hides_nodes;
    result->licenses = pb_text(machine_licenses(core->partition->machine));
    result->free_licenses = free_licenses(core, present);
    for (size_t i = 0; i < machine_group_count(core->partition->machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(core->partition->machine, i, &members);
        nodeset *rest = nodeset_copy(arena, members);
        for (size_t k = 0; k < COUNT_OF(states) && !nodeset_is_empty(rest); k++) {
            const nodeset *these =
                nodeset_and(arena, rest, group->unusable[0] ? rest : in_state[k]);
            if (nodeset_is_empty(these))
                continue;
            NodeUse *use = PB_NEW(arena, node_use);
            use->group = part_of(core, group, these);
            use->state = group->unusable[0] ? group->unusable : pb_text(states[k]);
            PB_ADD(arena, result, uses, use);
            nodeset_remove_all(rest, these);
        }
    }
    return result;
}

PartitionNodes *partition_report_occupancy(struct core *core, const OccupancyQuery *query)
{
    const struct machine *machine = core->partition->machine;
    struct view view = offers_view(core, "", KIND__ADVANCE, NULL, NULL);
    int64_t start = MAX(query->period->start, core->clock->now);
    PartitionNodes *result = PB_NEW(core->arena, partition_nodes);
    Occupancy *occupancy = result->occupancy =
        occupancy_steps_find(core->arena, &view, query->queue, start,
                             MAX(query->period->end, start + 1), OCCUPANCY_PAGE);
    occupancy->error = polling_trouble(core);
    if (!occupancy->error[0] && offers_may_lack_claims(core))
        occupancy->error = "it has just started, and does not know all its reservations yet";
    if (occupancy->error[0]) {
        occupancy->n_steps = 0;
        occupancy->until = query->period->end;
    }
    const nodeset *nodes;
    for (size_t i = 0; i < machine_queue_count(machine); i++)
        PB_ADD(core->arena, occupancy, queues, machine_queue(machine, i, &nodes)->name);
    result->is_hidden = inventory_foreign(core)->hides_nodes;
    return result;
}

static bool has_predecessor(struct core *core, const struct claim *claim)
{
    const struct occupant *own = &claim->occupant;
    struct occupants before =
        calendar_during(core->arena, core->partition->calendar, own->start - HOUR, own->start);
    for (size_t i = 0; i < before.count; i++) {
        const struct occupant *other = before.items[i];
        if (other->use == USE_COMMITTED && claim_of(other)->entry != claim->entry &&
            other->end <= own->start && roaring_bitmap_intersect(other->nodes, own->nodes))
            return true;
    }
    return false;
}

static void describe_nodes(struct core *core, const struct claim *claim, JobReport *report)
{
    struct arena *arena = core->arena;
    const nodeset *nodes = claim->occupant.nodes, *members;
    const struct amount *amount = claim->occupant.amount;
    for (size_t i = 0; i < machine_group_count(core->partition->machine); i++) {
        const NodeGroup *group = machine_group(core->partition->machine, i, &members);
        if (!roaring_bitmap_intersect(members, nodes))
            continue;
        NodeGroup *part = part_of(core, group, nodeset_and(arena, members, nodes));
        /* To a job, a share is a smaller node. */
        if (amount) {
            part->cpus = (uint32_t)amount_cpus_on(amount, group);
            part->gpus = amount->gpus;
            part->memory_mb = amount->memory_mb;
        }
        PB_ADD(arena, report, groups, part);
    }
    for (size_t i = 0; i < machine_queue_count(core->partition->machine); i++) {
        const Queue *queue = machine_queue(core->partition->machine, i, &members);
        if (roaring_bitmap_intersect(members, nodes))
            PB_ADD(arena, report, queues, (Queue *)queue);
    }
    struct words names = claim_queues(arena, claim);
    if (!names.count && !nodeset_is_empty(nodes)) {
        struct queues all =
            queues_open(arena, core->partition->machine, PB_NEW(arena, filter), NULL, 1, 0);
        names = queues_cover(arena, &all, nodes, names);
    }
    if (names.count != 1 ||
        !text_equal(names.items[0], machine_default_queue(core->partition->machine)))
        report->queue = text_join(arena, names.items, names.count, ",");
}

JobReport *partition_report_jobs(struct core *core, const char *id)
{
    JobReport *report = PB_NEW(core->arena, job_report);
    report->gateway = (Gateway *)core->config->gateway;
    report->error = polling_trouble(core);
    report->jobs = inventory_jobs_of(core, id, &report->n_jobs);
    report->n_jobs = MIN(report->n_jobs, REPORTED_JOBS_MAX);
    struct entry *entry = entry_find(core, id);
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    const struct claim *next = NULL, *to_begin = NULL;
    for (const struct claim *claim = entry ? entry->partition->claims : NULL; claim;
         claim = claim->next) {
        const Slot *slot = record ? record_slot(record, claim->occupant.slot) : NULL;
        if (!(slot && slot->begun) &&
            (!to_begin || claim->occupant.start < to_begin->occupant.start))
            to_begin = claim;
        if (claim_is_committed(claim) && claim->occupant.end > core->clock->now &&
            (!next || claim->occupant.start < next->occupant.start))
            next = claim;
    }
    report->predecessor = to_begin && has_predecessor(core, to_begin);
    report->begins_at = report->predecessor ? to_begin->occupant.start : 0;
    if (next)
        describe_nodes(core, next, report);
    if (next && next->occupant.maintenance)
        report->others = other_jobs_on(core, next->occupant.nodes, id);
    if (inventory_natives_of(core, id))
        PB_SHARE(report, inventory_natives_of(core, id), natives);
    report->last_job_at = entry ? native_state_last_job_at(entry) : 0;
    return report;
}

JobReport *partition_report_foreign(struct core *core)
{
    JobReport *found = partition_report_jobs(core, "");
    const Inventory *all = inventory_foreign(core);
    char id[ID_LENGTH_MAX + 1];
    PB_SHARE(found, all, natives);
    PB_EACH (Job, job, all, jobs)
        if (job->native[0] && !job->stranded && !id_of_native(job->native, id) &&
            found->n_jobs < REPORTED_JOBS_MAX)
            PB_ADD(core->arena, found, jobs, job);
    return found;
}

void partition_report_status(struct core *core, PeerStatus *status, struct words *would,
                             size_t limit)
{
    const struct partition *partition = core->partition;
    status->scheduler_error = polling_trouble(core);
    status->scheduler_hides = inventory_foreign(core)->hides;
    status->node_count = nodeset_count(machine_present(partition->machine));
    status->usable_count = nodeset_count(machine_usable(partition->machine));
    status->claims = partition->claim_count;
    status->licenses = pb_text(machine_licenses(partition->machine));
    status->undecided_claims = partition->held_count;
    status->recovering = core->identity->recovers_natives || identity_awaits_claims(core);
    status->scheduler_calls = partition->scheduler.calls + partition->scheduler.polls;
    if (core->config->policy->observes)
        reconcile_list_observed(core, would, limit);
    struct words differences = {0}, lookalikes = partition->scheduler.lookalikes;
    words_add_copies(core->arena, &differences, partition->scheduler.extended);
    op_failures_list(core, &differences, limit);
    PB_SET_WORDS(status, differences, differences);
    lookalikes.count = status->recovering ? 0 : MIN(lookalikes.count, limit);
    PB_SET_WORDS(status, lookalikes, lookalikes);
}

#include "partition/usage.h"

#include "base/quantity.h"
#include "partition/accounting.h"
#include "partition/job_runs.h"
#include "paxos/register.h"
#include "plan/counts.h"
#include "runtime/reply.h"

/* A report looks no further ahead. */
#define AHEAD_MAX (10 * 366 * DAY)
#define PAST_JOBS_MAX 20000

static bool counts(const struct claim *claim)
{
    return claim && claim_is_committed(claim) && !claim->occupant.maintenance;
}

/* For the claim's time up to `end`. */
static struct charge charge_of(struct core *core, const struct claim *claim, int64_t end)
{
    const struct occupant *own = &claim->occupant;
    const char *creator = text_or_empty(claim->entry->partition->creator);
    return (struct charge){CHARGE_RESERVED,
                           claim->entry->id,
                           text_or_empty(claim->entry->partition->name),
                           creator,
                           creator,
                           text_or_empty(own->accounts),
                           claim_weight(core, claim),
                           machine_total(core->partition->machine, own->nodes).price,
                           claim_counts_from(claim),
                           MIN(end, own->end),
                           NULL};
}

/* The first is for its nodes, and each of the others for one of its licences. */
static struct charge *charges_of(struct core *core, const struct claim *claim, int64_t end,
                                 size_t *count)
{
    struct counts licenses = counts_read(core->arena, text_or_empty(claim->occupant.licenses));
    *count = licenses.count + 1;
    struct charge *charges = ARENA_ARRAY(core->arena, struct charge, *count);
    charges[0] = charge_of(core, claim, end);
    for (size_t i = 0; i < licenses.count; i++) {
        charges[i + 1] = charges[0];
        charges[i + 1].license = licenses.items[i].name;
        charges[i + 1].weight = licenses.items[i].count * NODE_WEIGHT;
        charges[i + 1].price = 0;
    }
    return charges;
}

void usage_charge(struct core *core, const struct claim *claim, int64_t ended_at)
{
    if (!counts(claim))
        return;
    size_t count;
    const struct charge *charges =
        charges_of(core, claim, MAX(core->clock->passed, ended_at), &count);
    for (size_t i = 0; i < count; i++)
        totals_charge(core, &charges[i]);
    if (!core->config->calendar_only)
        occupancy_add_claim(core, claim, ended_at,
                            weight_seconds(charges->weight, MAX(charges->end - charges->start, 0)));
}

void usage_charge_lead(struct core *core, const StoredLead *lead, uint32_t node)
{
    struct entry *entry = entry_find(core, lead->id);
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    const NodeGroup *group = machine_group_of(core->partition->machine, node);
    const char *creator = record ? record->creator : "";
    totals_charge(core, &(struct charge){CHARGE_LEAD, lead->id, record ? record->spec->name : "",
                                         creator, creator, lead->accounts, NODE_WEIGHT,
                                         group ? group->price : 0, lead->start, lead->end, NULL});
}

static void tally_claims(struct core *core, struct tally *tally, const UsageQuery *query)
{
    int64_t now = core->clock->now, end = MIN((query->end + DAY - 1) / DAY * DAY, now + AHEAD_MAX);
    struct occupants occupants =
        calendar_during(core->arena, core->partition->calendar, query->start, end);
    for (size_t i = 0; i < occupants.count && !tally_is_too_large(tally); i++) {
        const struct claim *claim = claim_of(occupants.items[i]);
        if (!counts(claim))
            continue;
        size_t count;
        const struct charge *charges = charges_of(core, claim, end, &count);
        for (size_t k = 0; k < count; k++) {
            struct charge so_far = charges[k], to_come = so_far;
            so_far.end = MIN(so_far.end, now);
            to_come.start = MAX(to_come.start, now);
            to_come.kind = CHARGE_BOOKED;
            tally_add(tally, &so_far);
            tally_add(tally, &to_come);
        }
    }
}

static void add_trouble(struct core *core, const UsageQuery *query, Reply *reply)
{
    int64_t since;
    UsageRow *row = PB_NEW(core->arena, usage_row);
    row->trouble = accounting_trouble(core, &since);
    int64_t gap = accounting_first_gap(core, query->start, query->end);
    if (gap != NEVER && (!row->trouble[0] || gap < since)) {
        row->trouble = "resvd was away for longer than its scheduler remembers jobs";
        since = gap;
    }
    row->day = since / DAY * DAY;
    if (row->trouble[0] && row->day < query->end && query->start <= core->clock->now)
        PB_ADD(core->arena, reply, usage, row);
}

void usage_report(struct core *core, const Request *request, Reply *reply)
{
    const UsageQuery *query = request->usage;
    struct tally *tally =
        tally_begin(core, query, request->caller->sees_only_own ? request->caller->user : NULL);
    job_runs_tally_open(core, tally);
    tally_claims(core, tally, query);
    if (tally_is_too_large(tally))
        reply->failure = reply_failure(core, FAILURE__STATUS__BAD_INPUT, "too_large",
                                       "%s has too much booked in that period for one report; ask "
                                       "for a shorter one with --start and --end",
                                       core->self->name)
                             ->failure;
    else if (query->detail != USAGE_QUERY__DETAIL__RESERVED_ONLY)
        add_trouble(core, query, reply);
    tally_end(tally, accounting_source(core), reply);
}

static const struct claim *claims_of(struct core *core, const char *id)
{
    const struct entry *entry = entry_find(core, id);
    return entry ? entry->partition->claims : NULL;
}

bool usage_is_past(struct core *core, const char *id)
{
    for (const struct claim *claim = claims_of(core, id); claim; claim = claim->next)
        if (claim->occupant.end > core->clock->now)
            return false;
    return counts(claims_of(core, id)) || occupancy_find(core, id);
}

/* Adds the time of the present claims. Returns the nodes that they have now. */
static nodeset *add_claims(struct core *core, const char *id, Activity *activity)
{
    int64_t now = core->clock->now;
    nodeset *nodes = nodeset_new(core->arena);
    for (const struct claim *claim = claims_of(core, id); claim; claim = claim->next) {
        const struct occupant *own = &claim->occupant;
        if (!counts(claim) || own->start > now)
            continue;
        activity->node_seconds += weight_seconds(
            claim_weight(core, claim), MAX(MIN(now, own->end) - claim_counts_from(claim), 0));
        if (own->end > now)
            nodeset_add_all(nodes, own->nodes);
    }
    return nodes;
}

void usage_add_activity(struct core *core, const char *id, JobReport *report)
{
    Activity *activity = report->activity;
    const struct occupancy *occupancy = occupancy_find(core, id);
    nodeset *nodes = add_claims(core, id, activity), *busy = nodeset_new(core->arena);
    PB_EACH (Job, job, report, jobs) {
        ++*(job->running ? &activity->running_jobs : &activity->waiting_jobs);
        if (job->running)
            nodeset_add_all(busy, machine_parse(core->arena, core->partition->machine, job->nodes));
    }
    activity->source = accounting_source(core);
    activity->nodes = nodeset_count(nodes);
    activity->busy_nodes = nodeset_count(nodeset_and(core->arena, nodes, busy));
    if (occupancy) {
        activity->node_seconds += occupancy->node_seconds;
        activity->used_node_seconds =
            occupancy->used_node_seconds + job_runs_open_use(core, occupancy);
    }
    if (!usage_is_past(core, id))
        return;
    int64_t since;
    char *trouble = accounting_trouble(core, &since);
    activity->trouble = !occupancy || occupancy->last_at >= since ? trouble : "";
    /* The present jobs are borrowed from the poll. */
    JobReport present = *report;
    report->jobs = NULL;
    report->n_jobs = 0;
    if (occupancy)
        job_runs_list(core, occupancy, PAST_JOBS_MAX, report);
    if (report->n_jobs == PAST_JOBS_MAX)
        activity->trouble = arena_printf(core->arena, "it lists only the last %d", PAST_JOBS_MAX);
    PB_EACH (Job, job, &present, jobs)
        PB_ADD(core->arena, report, jobs, job);
}

bool usage_load_occupancy(struct core *core, const char *name, Bytes value)
{
    return occupancy_load(core, name, value);
}

bool usage_load_run(struct core *core, const char *name, Bytes value)
{
    return job_runs_load(core, name, value);
}

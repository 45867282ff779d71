#include "plan/redaction.h"

#include "plan/membership.h"
#include "plan/record.h"

static Slot *busy_slot(struct arena *arena, const Slot *slot)
{
    Slot *busy = PB_NEW(arena, slot);
    busy->number = slot->number;
    busy->start = slot->start;
    busy->end = slot->end;
    busy->begun = slot->begun;
    busy->ended = slot->ended;
    busy->released = slot->released;
    PB_EACH (Shard, shard, slot, shards) {
        Shard *bare = PB_NEW(arena, shard);
        bare->partition = shard->partition;
        bare->nodes = shard->nodes;
        bare->node_count = shard->node_count;
        bare->claim = shard->claim;
        bare->amount = shard->amount;
        bare->weight = shard->weight;
        bare->licenses = shard->licenses;
        PB_ADD(arena, busy, shards, bare);
    }
    return busy;
}

/* It copies what may be seen, so that a field that is added later stays hidden. */
static Record *busy_time(struct arena *arena, const Record *record)
{
    Record *busy = PB_NEW(arena, record);
    const Spec *spec = record->spec;
    busy->is_hidden = true;
    busy->id = record->id;
    busy->stamp = record->stamp;
    busy->phase = record->phase;
    busy->owner = record->owner;
    PB_SHARE(busy, record, jury);
    busy->last_slot_number = record->last_slot_number;
    busy->closed_at = record->closed_at;
    busy->spec->kind = spec->kind;
    busy->spec->rolling = spec->rolling;
    busy->spec->series->endless = spec->series->endless;
    /* Operators write these for all users, as the banner shows. */
    if (spec->kind == KIND__MAINTENANCE) {
        busy->spec->name = spec->name;
        busy->spec->reason = spec->reason;
        busy->spec->need = spec->need;
        busy->spec->until_released = spec->until_released;
        busy->spec->expected_length = spec->expected_length;
        busy->spec->when_idle = spec->when_idle;
        busy->spec->floats_ahead = spec->floats_ahead;
    }
    PB_EACH (Slot, slot, record, slots)
        PB_ADD(arena, busy, slots, busy_slot(arena, slot));
    return busy;
}

bool redaction_omits(const Record *record, const Memberships *viewer)
{
    return record_is_unapproved(record) && !membership_concerns(viewer, record);
}

static void redact_records(struct arena *arena, const Reply *reply, const Memberships *viewer,
                           Reply *shown)
{
    struct arena *scratch = arena_create();
    shown->records = NULL;
    shown->n_records = 0;
    for (size_t i = 0; i < reply->n_records; i++) {
        const Record *record = PB_UNPACK(scratch, record, reply->records[i]);
        if (record && !redaction_omits(record, viewer))
            PB_ADD(arena, shown, records,
                   membership_concerns(viewer, record)
                       ? reply->records[i]
                       : pb_pack(arena, busy_time(scratch, record)));
        arena_reset(scratch);
    }
    arena_destroy(scratch);
}

/* Returns how many are the viewer's, and sets *jobs to those. */
static size_t own_jobs(struct arena *arena, Job ***jobs, size_t count, const Memberships *viewer)
{
    Job **all = *jobs;
    size_t kept = 0;
    *jobs = NULL;
    for (size_t i = 0; i < count; i++)
        if (viewer->user[0] && text_equal(all[i]->user, viewer->user))
            ARENA_PUSH(arena, *jobs, kept, all[i]);
    return kept;
}

/* Lists tell natives apart by name, so each gets one that says nothing. */
static Native *busy_native(struct arena *arena, const Native *native, size_t number)
{
    Native *busy = PB_NEW(arena, native);
    busy->name = arena_printf(arena, "private-%zu", number);
    busy->nodes = native->nodes;
    busy->amount = native->amount;
    busy->licenses = native->licenses;
    busy->start = native->start;
    busy->end = native->end;
    busy->maintenance = native->maintenance;
    busy->repeats = native->repeats;
    busy->recurrence = native->recurrence;
    PB_SHARE(busy, native, offsets);
    return busy;
}

static JobReport *redact_report(struct arena *arena, const JobReport *report,
                                const Memberships *viewer, bool is_of_foreign)
{
    JobReport *shown = arena_memdup(arena, report, sizeof *report);
    shown->n_jobs = own_jobs(arena, &shown->jobs, report->n_jobs, viewer);
    shown->others = arena_memdup(arena, report->others, sizeof *report->others);
    shown->others->n_jobs = own_jobs(arena, &shown->others->jobs, report->others->n_jobs, viewer);
    if (!is_of_foreign) {
        shown->hidden_jobs = (uint32_t)(report->n_jobs - shown->n_jobs);
        return shown;
    }
    shown->natives = ARENA_ARRAY(arena, Native *, report->n_natives);
    for (size_t i = 0; i < report->n_natives; i++)
        shown->natives[i] = membership_is_admitted(viewer, report->natives[i]->access)
                                ? report->natives[i]
                                : busy_native(arena, report->natives[i], i + 1);
    return shown;
}

/* What is left says how many of a reservation's nodes are up. */
static PoolReport *redact_pool(struct arena *arena, const PoolReport *pool)
{
    PoolReport *shown = arena_memdup(arena, pool, sizeof *pool);
    shown->busy = NULL;
    shown->n_busy = 0;
    PB_EACH (CloudNodeReport, node, pool, busy) {
        CloudNodeReport *bare = PB_NEW(arena, cloud_node_report);
        bare->node = node->node;
        bare->reservation = node->reservation;
        bare->wanted = node->wanted[0] ? "reserved" : "";
        bare->ready = node->ready;
        if (node->reservation[0])
            PB_ADD(arena, shown, busy, bare);
    }
    return shown;
}

/* What is free stays, since a search for room tells that too. */
static Occupancy *without_node_states(struct arena *arena, const Occupancy *occupancy)
{
    Occupancy *shown = pb_copy(arena, occupancy);
    PB_EACH (OccupancyStep, step, shown, steps) {
        step->restricted += step->jobs + step->down;
        step->jobs = step->down = 0;
    }
    return shown;
}

Reply *redaction_of_reply(struct arena *arena, const Reply *reply, Request__BodyCase asked,
                          const Memberships *viewer)
{
    Reply *shown = arena_memdup(arena, reply, sizeof *reply);
    redact_records(arena, reply, viewer, shown);
    shown->n_jobs = own_jobs(arena, &shown->jobs, reply->n_jobs, viewer);
    shown->hidden_jobs = (uint32_t)(reply->n_jobs - shown->n_jobs);
    shown->n_impacts = shown->n_tallies = 0;
    shown->job_reports = ARENA_ARRAY(arena, JobReport *, reply->n_job_reports);
    for (size_t i = 0; i < reply->n_job_reports; i++)
        shown->job_reports[i] =
            redact_report(arena, reply->job_reports[i], viewer, asked == REQUEST__BODY_FOREIGN);
    shown->peers = ARENA_ARRAY(arena, PeerStatus *, reply->n_peers);
    for (size_t i = 0; i < reply->n_peers; i++) {
        PeerStatus *peer = shown->peers[i] = arena_memdup(arena, reply->peers[i], sizeof *peer);
        peer->n_would = peer->n_unhealthy = peer->n_differences = peer->n_lookalikes = 0;
    }
    shown->pools = ARENA_ARRAY(arena, PoolReport *, reply->n_pools);
    for (size_t i = 0; i < reply->n_pools; i++)
        shown->pools[i] = redact_pool(arena, reply->pools[i]);
    shown->partitions = ARENA_ARRAY(arena, PartitionNodes *, reply->n_partitions);
    for (size_t i = 0; i < reply->n_partitions; i++) {
        PartitionNodes *nodes = shown->partitions[i] =
            arena_memdup(arena, reply->partitions[i], sizeof *nodes);
        nodes->n_uses = nodes->is_hidden ? 0 : nodes->n_uses;
        if (nodes->is_hidden)
            nodes->occupancy = without_node_states(arena, nodes->occupancy);
    }
    return shown;
}

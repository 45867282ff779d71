#include "core/forecast.h"

#include "core/claims.h"
#include "core/entry.h"
#include "core/inventory.h"
#include "core/outbox.h"
#include "core/peers.h"

#define HITS_MAX 1000
#define FORECAST_MS 8000

struct forecast {
    struct task task;
    struct booking *booking;
    void (*done)(struct booking *booking);
    Impact **impacts; /* those that can move */
    size_t count;
};

static Impact *hit_on(struct core *core, const struct occupant *occupant, const nodeset *nodes)
{
    Impact *impact = PB_NEW(core->arena, impact);
    impact->partition = core->self->name;
    impact->nodes = machine_fold(core->arena, core->machine, nodes);
    impact->node_count = nodeset_count(nodes);
    impact->start = occupant->start;
    impact->end = occupant->end;
    const struct claim *claim = claim_of(occupant);
    const Record *record = claim ? entry_record(core, claim->entry) : NULL;
    const Slot *slot = record ? record_slot(record, occupant->slot) : NULL;
    impact->id = claim ? claim->entry->id : "";
    impact->name = record ? record->spec->name : pb_text(occupant->label);
    if (!slot)
        impact->outcome = "is left alone: resv did not make it";
    else if (need_is_named(slot_need(record, slot)))
        impact->outcome = "is degraded: its hosts were asked for by name";
    else
        impact->need = slot_need(record, slot);
    return impact;
}

static bool has_job(const Held *held, const char *id)
{
    PB_EACH (Job, job, held, jobs)
        if (text_equal(job->id, id))
            return true;
    return false;
}

void forecast_find_hits(struct core *core, int64_t start, int64_t end, const nodeset *nodes,
                        Held *held)
{
    struct occupants under = calendar_during(core->arena, core->calendar, start, end);
    for (size_t i = 0; i < under.count; i++) {
        const struct occupant *occupant = under.items[i];
        if (occupant->maintenance || !roaring_bitmap_intersect(occupant->nodes, nodes))
            continue;
        const Job *job = occupant->use == USE_JOB && held->n_jobs < HITS_MAX
                             ? inventory_find_job(core, occupant->label + strlen("job "))
                             : NULL;
        if (job && !has_job(held, job->id))
            PB_ADD(core->arena, held, jobs, (Job *)job);
        if ((occupant->use == USE_COMMITTED || occupant->use == USE_FOREIGN) &&
            held->n_impacts < HITS_MAX)
            PB_ADD(core->arena, held, impacts,
                   hit_on(core, occupant, nodeset_and(core->arena, occupant->nodes, nodes)));
    }
}

/* What the partition has left for a hit, once the hits before it have moved. */
static uint32_t left_for(const struct forecast *forecast, const struct question *question,
                         const uint32_t *taken, size_t index)
{
    const Impact *impact = forecast->impacts[index];
    const Offer *offer = question->answer ? question->answer->offer : NULL;
    bool allowed = need_allows(impact->need, question->name) &&
                   (!impact->need->n_shares || text_equal(question->name, impact->partition));
    if (!allowed || !offer || offer->n_slots != forecast->count)
        return 0;
    uint32_t free = offer->slots[index]->free;
    for (size_t i = 0; i < index; i++)
        if (forecast->impacts[i]->start < impact->end && forecast->impacts[i]->end > impact->start)
            free -= MIN(free, taken[i]);
    return free;
}

static void on_offers(void *task, const struct round *round)
{
    struct forecast *forecast = task;
    struct arena *arena = forecast->booking->task.arena;
    uint32_t *taken = ARENA_ARRAY(arena, uint32_t, round->count * forecast->count);
    for (size_t k = 0; k < forecast->count; k++) {
        Impact *impact = forecast->impacts[k];
        struct text places = {.arena = arena};
        uint32_t missing = impact->node_count;
        for (int own = 1; own >= 0; own--) {
            for (size_t i = 0; i < round->count && missing; i++) {
                uint32_t *row = taken + i * forecast->count;
                if (text_equal(round->questions[i].name, impact->partition) != own)
                    continue;
                row[k] = MIN(missing, left_for(forecast, &round->questions[i], row, k));
                missing -= row[k];
                if (row[k]) {
                    text_separate(&places, ", ");
                    text_add(&places, round->questions[i].name);
                }
            }
        }
        for (size_t i = 0; missing && i < round->count; i++)
            taken[i * forecast->count + k] = 0;
        impact->outcome =
            missing ? "is degraded: no other nodes are free"
                    : arena_printf(arena, "moves to free nodes in %s", text_string(&places));
    }
    task_end(forecast);
    forecast->done(forecast->booking);
}

static Want *want_for(struct core *core, const Record *maintenance, const Impact *impact,
                      const char *partition)
{
    Want *want = PB_NEW(core->arena, want);
    struct text avoid = {.arena = core->arena};
    want->start = impact->start;
    want->end = impact->end;
    want->filter = impact->need->filter;
    PB_EACH (Slot, slot, maintenance, slots) {
        const Shard *shard = slot_shard(slot, partition);
        if (shard && slot->start < impact->end && slot->end > impact->start)
            text_addf(&avoid, "%s,", shard->nodes);
    }
    want->avoid = text_string(&avoid);
    return want;
}

void forecast_outcomes(struct booking *booking, void (*done)(struct booking *booking))
{
    struct core *core = booking->task.core;
    struct forecast *forecast = task_start(core, &booking->task, sizeof *forecast);
    forecast->booking = booking;
    forecast->done = done;
    PB_EACH (Impact, impact, booking->outcome, impacts)
        if (!impact->outcome[0] && forecast->count < HITS_MAX)
            ARENA_PUSH(forecast->task.arena, forecast->impacts, forecast->count, impact);
    struct words partitions = peers_active(core);
    struct round *round = round_new(&forecast->task, MESSAGE__BODY_OFFER, FORECAST_MS, on_offers);
    for (size_t i = 0; forecast->count && i < partitions.count; i++) {
        Message *message = message_new(core, "", MESSAGE__BODY_INQUIRY);
        message->inquiry = PB_NEW(core->arena, inquiry);
        for (size_t k = 0; k < forecast->count; k++)
            PB_ADD(core->arena, message->inquiry, wants,
                   want_for(core, booking->draft, forecast->impacts[k], partitions.items[i]));
        round_add(round, partitions.items[i], message);
    }
    round_start(round);
}

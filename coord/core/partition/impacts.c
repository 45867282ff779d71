#include "partition/impacts.h"

#include "partition/inventory.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/displacement.h"
#include "runtime/peers.h"

#define IMPACTS_MAX 1000

static Impact *impact_on(struct core *core, const struct occupant *occupant, const nodeset *nodes)
{
    Impact *impact = PB_NEW(core->arena, impact);
    impact->partition = pb_text(core->self->name);
    impact->nodes = machine_fold(core->arena, core->partition->machine, nodes);
    impact->node_count = nodeset_count(nodes);
    impact->start = occupant->start;
    impact->end = occupant->end;
    const struct claim *claim = claim_of(occupant);
    const Record *record = claim ? register_chosen(core, claim->entry) : NULL;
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

static Job *job_under(struct core *core, struct arena *arena, const struct occupant *over,
                      Eviction eviction, const struct occupant *running)
{
    static const char *const effects[] = {[EVICTION__LET_RUN] = "runs on until it ends",
                                          [EVICTION__REQUEUE] = "is requeued",
                                          [EVICTION__KILL] = "is cancelled"};
    const Job *listed = inventory_find_job(core, running->job->id);
    Job *job = listed ? pb_copy(arena, listed) : NULL;
    if (!job || !over->is_urgent || (size_t)eviction >= COUNT_OF(effects))
        return job;
    job->effect = pb_text(effects[eviction]);
    job->unharmed = eviction == EVICTION__LET_RUN;
    job->lost_node_seconds = job->unharmed
                                 ? 0
                                 : displacement_lost_work(core->partition->machine, running,
                                                          MAX(over->start, core->clock->now));
    return job;
}

void impacts_find(struct core *core, struct arena *arena, const struct occupant *over,
                  Eviction eviction, Held *held)
{
    if (!over->maintenance && !over->is_urgent)
        return;
    struct occupants under =
        calendar_during(core->arena, core->partition->calendar, over->start, over->end);
    for (size_t i = 0; i < under.count; i++) {
        const struct occupant *occupant = under.items[i];
        if (occupant->maintenance || !roaring_bitmap_intersect(occupant->nodes, over->nodes) ||
            (over->is_urgent && over->holder[0] && text_equal(occupant->holder, over->holder)))
            continue;
        Job *job = occupant->job && held->n_jobs < IMPACTS_MAX && !has_job(held, occupant->job->id)
                       ? job_under(core, arena, over, eviction, occupant)
                       : NULL;
        if (job)
            PB_ADD(arena, held, jobs, job);
        if ((occupant->use == USE_COMMITTED || occupant->use == USE_FOREIGN) &&
            held->n_impacts < IMPACTS_MAX)
            PB_ADD(
                arena, held, impacts,
                pb_copy(arena, impact_on(core, occupant,
                                         nodeset_and(core->arena, occupant->nodes, over->nodes))));
    }
}

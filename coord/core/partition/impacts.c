#include "partition/impacts.h"

#include "partition/inventory.h"
#include "partition/state.h"
#include "paxos/register.h"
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

void impacts_find(struct core *core, struct arena *arena, int64_t start, int64_t end,
                  const nodeset *nodes, Held *held)
{
    struct occupants under = calendar_during(core->arena, core->partition->calendar, start, end);
    for (size_t i = 0; i < under.count; i++) {
        const struct occupant *occupant = under.items[i];
        if (occupant->maintenance || !roaring_bitmap_intersect(occupant->nodes, nodes))
            continue;
        const Job *job = occupant->use == USE_JOB && held->n_jobs < IMPACTS_MAX
                             ? inventory_find_job(core, occupant->job)
                             : NULL;
        if (job && !has_job(held, job->id))
            PB_ADD(arena, held, jobs, pb_copy(arena, job));
        if ((occupant->use == USE_COMMITTED || occupant->use == USE_FOREIGN) &&
            held->n_impacts < IMPACTS_MAX)
            PB_ADD(arena, held, impacts,
                   pb_copy(arena, impact_on(core, occupant,
                                            nodeset_and(core->arena, occupant->nodes, nodes))));
    }
}

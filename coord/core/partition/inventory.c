#include "partition/inventory.h"

#include "partition/state.h"

struct natives_by_id *inventory_find_by_id(struct core *core, const char *id)
{
    struct natives_by_id *found;
    HASH_FIND_STR(core->partition->scheduler.natives_by_id, id, found);
    return found;
}

bool inventory_is_ours(struct core *core, const struct natives_by_id *named)
{
    const struct entry *entry = named ? entry_find(core, named->id) : NULL;
    return entry && entry->partition->has_natives;
}

const Job *inventory_find_job(struct core *core, const char *job_id)
{
    if (core->partition->scheduler.all)
        PB_EACH (Job, job, core->partition->scheduler.all, jobs)
            if (text_equal(job->id, job_id) || text_equal(job->alias, job_id))
                return job;
    return NULL;
}

Job **inventory_jobs_of(struct core *core, const char *id, size_t *count)
{
    const struct natives_by_id *named = inventory_find_by_id(core, id);
    *count = named ? named->inventory->n_jobs : 0;
    return named ? named->inventory->jobs : NULL;
}

static uint32_t booked_size(struct core *core, const char *id, uint32_t slot)
{
    const struct entry *entry = entry_find(core, id);
    for (const struct claim *claim = entry ? entry->partition->claims : NULL; claim;
         claim = claim->next)
        if (claim->occupant.slot == slot && claim_is_committed(claim))
            return nodeset_count(claim->occupant.nodes);
    return 0;
}

struct slot_jobs inventory_slot_jobs(struct core *core, const char *id, uint32_t slot)
{
    struct slot_jobs found = {0};
    size_t count;
    Job **jobs = inventory_jobs_of(core, id, &count);
    uint32_t size = count ? booked_size(core, id, slot) : 0;
    for (size_t i = 0; i < count; i++) {
        if (record_slot_of_tag(jobs[i]->native, id) != slot)
            continue;
        found.count++;
        found.waiting += !jobs[i]->running;
        if (!jobs[i]->running && jobs[i]->node_count <= size)
            found.largest_waiting = MAX(found.largest_waiting, jobs[i]->node_count);
    }
    return found;
}

const Inventory *inventory_natives_of(struct core *core, const char *id)
{
    const struct natives_by_id *named = inventory_find_by_id(core, id);
    return named && named->inventory->n_natives ? named->inventory : NULL;
}

struct words inventory_stranded_in(struct core *core, const char *id)
{
    const struct natives_by_id *named = inventory_find_by_id(core, id);
    return named ? named->stranded : (struct words){0};
}

bool inventory_is_name_taken(struct core *core, const char *name)
{
    return words_have_sorted(core->partition->scheduler.foreign_names, name);
}

bool inventory_has_lookalike(struct core *core, const char *id)
{
    return inventory_is_name_taken(core, id) ||
           (inventory_natives_of(core, id) &&
            !inventory_is_ours(core, inventory_find_by_id(core, id)));
}

const Inventory *inventory_foreign(struct core *core)
{
    return core->partition->scheduler.all ? core->partition->scheduler.all
                                          : PB_NEW(core->arena, inventory);
}

uint64_t inventory_nodes_hash(const struct core *core)
{
    return core->partition->scheduler.groups_hash;
}

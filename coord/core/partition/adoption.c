#include "partition/adoption.h"

#include <stdlib.h>

#include "partition/inventory.h"
#include "partition/state.h"
#include "runtime/persist.h"

char *adoption_check(struct core *core, const Want *want)
{
    const Native *found = NULL;
    PB_EACH (Native, native, inventory_foreign(core), natives)
        found = !found && text_equal(native->name, want->adopts) ? native : found;
    if (found && found->unkept[0])
        return arena_printf(core->arena, "resv cannot keep what %s has: %s", want->adopts,
                            found->unkept);
    if (!found || found->repeats || found->of_other_site || want->slot)
        return arena_printf(core->arena, "it has no reservation %s that can be adopted",
                            want->adopts);
    if (!roaring_bitmap_equals(machine_parse(core->arena, core->partition->machine, found->nodes),
                               machine_parse(core->arena, core->partition->machine, want->hosts)))
        return arena_printf(core->arena, "%s has other hosts by now", want->adopts);
    const struct machine *machine = core->partition->machine;
    const nodeset *nodes = machine_parse(core->arena, machine, found->nodes);
    struct amount *has = amount_round(core->arena, amount_read(core->arena, found->amount), machine,
                                      nodes),
                  *wanted = amount_round(
                      core->arena, amount_read(core->arena, want->filter->amount), machine, nodes);
    bool takes_whole = found->approximate && !wanted && !want->licenses[0];
    if (!takes_whole &&
        (!text_equal(amount_write(core->arena, has), amount_write(core->arena, wanted)) ||
         !text_equal(found->licenses, want->licenses)))
        return arena_printf(core->arena,
                            "%s has another part of its nodes, or other licences; adopt it with a "
                            "resv of this release",
                            want->adopts);
    /* A user who books the nodes of a job gets only the reservation that this job is in. */
    const Job *job = want->job[0] ? inventory_find_job(core, want->job) : NULL;
    if (want->job[0] && !(job && text_equal(job->native, want->adopts)))
        return arena_printf(core->arena, "job %s is not in %s", want->job, want->adopts);
    return NULL;
}

struct words adoption_queues(struct core *core, const Want *want)
{
    PB_EACH (Native, native, inventory_foreign(core), natives)
        if (text_equal(native->name, want->adopts) && native->queue[0])
            return (struct words){&native->queue, 1};
    return (struct words){0};
}

void adoption_begin(struct core *core, struct entry *entry, const char *name)
{
    adoption_end(entry);
    entry->partition->adoption = must_alloc(sizeof *entry->partition->adoption + strlen(name) + 1);
    entry->partition->adoption->entry = entry;
    memcpy(entry->partition->adoption->name, name, strlen(name));
    list_append(&core->partition->scheduler.adoptions, &entry->partition->adoption->link);
}

void adoption_end(struct entry *entry)
{
    if (entry->partition->adoption)
        link_remove(&entry->partition->adoption->link);
    free(entry->partition->adoption);
    entry->partition->adoption = NULL;
}

void adoption_review(struct core *core, struct entry *entry, const Inventory *seen)
{
    for (size_t i = 0; entry->partition->adoption && seen && i < seen->n_natives; i++) {
        bool is_there = text_equal(seen->natives[i]->name, entry->partition->adoption->name);
        PB_EACH (Piece, piece, seen->natives[i], pieces)
            is_there |= text_equal(piece->name, entry->partition->adoption->name);
        if (is_there)
            return;
    }
    if (entry->partition->adoption)
        persist_entry(core, entry, LAZY);
    adoption_end(entry);
}

Bytes adoption_list(struct core *core)
{
    Inventory *list = PB_NEW(core->arena, inventory);
    LIST_EACH (struct adoption, adoption, &core->partition->scheduler.adoptions, link) {
        Native *native = PB_NEW(core->arena, native);
        native->tag = adoption->entry->id;
        native->name = adoption->name;
        PB_ADD(core->arena, list, natives, native);
    }
    return pb_pack(core->arena, list);
}

#include "paxos/paxos.h"

#include <stdlib.h>

#include "paxos/proposer.h"
#include "paxos/register.h"
#include "paxos/state.h"
#include "paxos/value_cache.h"
#include "runtime/task.h"

void paxos_create(struct core *core, const struct paxos_hooks *hooks)
{
    core->paxos = must_alloc(sizeof *core->paxos);
    core->paxos->hooks = hooks;
}

void paxos_destroy(struct core *core)
{
    value_cache_destroy(core);
    free(core->paxos);
}

void paxos_create_entry(struct entry *entry)
{
    entry->paxos = must_alloc(sizeof *entry->paxos);
}

void paxos_store_entry(struct core *core, const struct entry *entry, StoredEntry *stored)
{
    const struct paxos_entry *paxos = entry->paxos;
    stored->promise = stamp_message(core->arena, paxos->promise);
    if (paxos->accepted)
        stored->accepted = paxos->accepted->bytes;
    if (paxos->chosen)
        stored->chosen = paxos->chosen->bytes;
    stored->pointer = register_pointer(core, entry);
}

static bool load_value(struct core *core, struct entry *entry, Bytes bytes,
                       void (*keep)(struct core *, struct entry *, const Record *, Bytes))
{
    const Record *value = bytes.len ? core->paxos->hooks->unpack(core->arena, bytes) : NULL;
    bool is_valid = value && text_equal(value->id, entry->id);
    if (is_valid)
        keep(core, entry, value, bytes);
    return is_valid || !bytes.len;
}

bool paxos_load_entry(struct core *core, struct entry *entry, const StoredEntry *stored)
{
    entry->paxos->promise = stamp_from(stored->promise);
    if (stored->pointer->n_jury)
        register_set_pointer(core, entry, stored->pointer);
    return load_value(core, entry, stored->chosen, register_set_chosen) &&
           load_value(core, entry, stored->accepted, register_set_accepted);
}

void paxos_end_work(struct entry *entry)
{
    if (entry->paxos->proposer)
        proposer_abandon(entry->paxos->proposer);
    if (entry->paxos->broadcast)
        task_end(entry->paxos->broadcast);
}

void paxos_clear_entry(struct core *core, struct entry *entry)
{
    register_set_accepted(core, entry, NULL, (Bytes){0});
    register_set_chosen(core, entry, NULL, (Bytes){0});
    register_set_pointer(core, entry, NULL);
}

void paxos_destroy_entry(struct core *core, struct entry *entry)
{
    INVARIANT(!entry->paxos->proposer && !entry->paxos->first_write && !entry->paxos->broadcast);
    paxos_clear_entry(core, entry);
    free(entry->paxos);
    entry->paxos = NULL;
}

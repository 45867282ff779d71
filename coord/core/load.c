/* Loads the store's items into the state of the layers. */
#include "api/indexes.h"
#include "core/core.h"
#include "nodes/cloud.h"
#include "nodes/health.h"
#include "nodes/updates.h"
#include "partition/accounting.h"
#include "partition/partition.h"
#include "partition/partition_entry.h"
#include "partition/spending.h"
#include "partition/totals.h"
#include "partition/usage.h"
#include "paxos/paxos.h"
#include "runtime/identity.h"
#include "runtime/peers.h"
#include "runtime/progress.h"
#include "runtime/runtime.h"
#include "runtime/tombstones.h"

static bool load_entry(struct core *core, const char *id, Bytes value)
{
    const StoredEntry *stored = PB_UNPACK(core->arena, stored_entry, value);
    if (!stored || !id_parse(id, NULL) || entry_find(core, id))
        return false;
    struct entry *entry = entry_get(core, id);
    indexes_load_entry(core, entry, stored);
    return paxos_load_entry(core, entry, stored) && partition_entry_load(core, entry, stored);
}

/* Each loader gets the key without its prefix, and returns whether the item is valid. */
static const struct loader {
    const char *prefix;
    bool (*load)(struct core *core, const char *name, Bytes value);
} LOADERS[] = {
    {RUNS_KEY, progress_load},         {NODES_KEY, partition_load_nodes},
    {PEER_PREFIX, peers_load},         {TOMBSTONE_PREFIX, tombstones_load},
    {CORE_ENTRY_PREFIX, load_entry},   {BOOTS_PREFIX, cloud_load_boots},
    {CLOUD_PREFIX, cloud_load_node},   {HEALTH_PREFIX, health_load},
    {TOTAL_PREFIX, totals_load},       {USAGE_PREFIX, totals_load_released},
    {ACCOUNTING_KEY, accounting_load}, {OCCUPANCY_PREFIX, usage_load_occupancy},
    {RUN_PREFIX, usage_load_run},      {SPENDING_PREFIX, spending_load},
    {TURN_PREFIX, updates_load_turn},  {CAPACITY_PREFIX, cloud_load_capacity},
};

bool core_load(struct core *core, const char *key, Bytes value, struct error *error)
{
    runtime_begin_step(core, NULL);
    if (text_equal(key, CORE_IDENTITY_KEY))
        return identity_load(core, value, error);
    if (!core->identity->incarnation && !core->identity->restored)
        return error_set(error, "it is damaged: it has data but no identity");
    for (const struct loader *loader = LOADERS; loader < LOADERS + COUNT_OF(LOADERS); loader++)
        if (text_starts(key, loader->prefix) &&
            loader->load(core, key + strlen(loader->prefix), value))
            return true;
    return error_set(error, "it is damaged: the item '%s' is not valid", key);
}

Batch *core_mark_restored(struct arena *arena, const char *partition, Bytes identity)
{
    Identity *marked = PB_UNPACK(arena, identity, identity);
    if (!marked || !marked->partition[0]) {
        marked = PB_NEW(arena, identity);
        marked->partition = pb_text(partition);
    }
    marked->restored = true;
    Batch *batch = PB_NEW(arena, batch);
    PB_ADD(arena, batch, items, PB_NEW(arena, batch__item));
    batch->items[0]->key = CORE_IDENTITY_KEY;
    batch->items[0]->value = pb_pack(arena, marked);
    return batch;
}

#include "sched/node_groups.h"

#include <uthash.h>

#include "base/hostlist.h"

struct group_entry {
    UT_hash_handle hh;
    NodeGroup *group;
    struct words names;
};

void node_groups_add(struct node_groups *node_groups, struct arena *scratch, const char *name,
                     const NodeGroup *traits)
{
    Bytes key = pb_pack(scratch, traits);
    struct group_entry *entry;
    HASH_FIND(hh, node_groups->index, key.data, key.len, entry);
    if (!entry) {
        entry = ARENA_NEW(node_groups->arena, struct group_entry);
        entry->group = pb_copy(node_groups->arena, traits);
        const void *kept = arena_memdup(node_groups->arena, key.data, key.len);
        HASH_ADD_KEYPTR(hh, node_groups->index, kept, key.len, entry);
    }
    words_add(node_groups->arena, &entry->names, arena_strdup(node_groups->arena, name));
}

void node_groups_finish(struct node_groups *node_groups, Inventory *inventory)
{
    for (struct group_entry *entry = node_groups->index; entry; entry = entry->hh.next) {
        entry->group->nodes = hostlist_fold(node_groups->arena, entry->names, HOSTLIST_SHORT);
        entry->group->node_count = (uint32_t)entry->names.count;
        PB_ADD(node_groups->arena, inventory, groups, entry->group);
    }
    HASH_CLEAR(hh, node_groups->index);
}

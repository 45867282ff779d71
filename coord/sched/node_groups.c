#include "sched/node_groups.h"

#include <uthash.h>

#include "base/hostlist.h"

struct kin {
    UT_hash_handle hh;
    NodeGroup *group;
    struct words names;
};

void kins_add(struct kins *kins, struct arena *scratch, const char *name, const NodeGroup *likeness)
{
    Bytes key = pb_pack(scratch, likeness);
    struct kin *kin;
    HASH_FIND(hh, kins->index, key.data, key.len, kin);
    if (!kin) {
        kin = ARENA_NEW(kins->arena, struct kin);
        kin->group = pb_copy(kins->arena, likeness);
        const void *kept = arena_memdup(kins->arena, key.data, key.len);
        HASH_ADD_KEYPTR(hh, kins->index, kept, key.len, kin);
    }
    words_add(kins->arena, &kin->names, arena_strdup(kins->arena, name));
}

void kins_finish(struct kins *kins, Inventory *inventory)
{
    for (struct kin *kin = kins->index; kin; kin = kin->hh.next) {
        kin->group->nodes = hostlist_fold(kins->arena, kin->names, HOSTLIST_SHORT);
        kin->group->node_count = (uint32_t)kin->names.count;
        PB_ADD(kins->arena, inventory, groups, kin->group);
    }
    HASH_CLEAR(hh, kins->index);
}

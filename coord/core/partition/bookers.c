#include "partition/bookers.h"

#include <stdlib.h>

struct booker {
    UT_hash_handle hh;
    struct link entries;
    char user[];
};

static struct booker *find(struct core *core, const char *user)
{
    struct booker *booker;
    HASH_FIND_STR(core->partition->bookers, user, booker);
    return booker;
}

void bookers_index(struct core *core, struct entry *entry, const char *user)
{
    struct partition_entry *local = entry->partition;
    link_remove(&local->of_booker);
    if (local->booker && list_is_empty(&local->booker->entries)) {
        HASH_DEL(core->partition->bookers, local->booker);
        free(local->booker);
    }
    local->booker = user ? find(core, user) : NULL;
    if (user && !local->booker) {
        local->booker = must_alloc(sizeof *local->booker + strlen(user) + 1);
        memcpy(local->booker->user, user, strlen(user));
        HASH_ADD_STR(core->partition->bookers, user, local->booker);
    }
    if (user)
        list_append(&local->booker->entries, &local->of_booker);
}

uint64_t bookers_count_windows(struct core *core, const char *user)
{
    struct booker *booker = find(core, user);
    roaring_bitmap_t *slots = nodeset_new(core->arena);
    uint64_t count = 0;
    if (!booker)
        return 0;
    LIST_EACH (struct partition_entry, local, &booker->entries, of_booker) {
        roaring_bitmap_clear(slots);
        for (const struct claim *claim = local->claims; claim; claim = claim->next)
            count += claim->occupant.end > core->clock->now &&
                     roaring_bitmap_add_checked(slots, claim->occupant.slot);
    }
    return count;
}

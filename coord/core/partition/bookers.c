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

void bookers_file(struct core *core, struct entry *entry, const char *user)
{
    struct partition_entry *state = entry->partition;
    link_remove(&state->of_booker);
    if (state->booker && list_is_empty(&state->booker->entries)) {
        HASH_DEL(core->partition->bookers, state->booker);
        free(state->booker);
    }
    state->booker = user ? find(core, user) : NULL;
    if (user && !state->booker) {
        state->booker = must_alloc(sizeof *state->booker + strlen(user) + 1);
        memcpy(state->booker->user, user, strlen(user));
        HASH_ADD_STR(core->partition->bookers, user, state->booker);
    }
    if (user)
        list_append(&state->booker->entries, &state->of_booker);
}

uint64_t bookers_count_windows(struct core *core, const char *user)
{
    struct booker *booker = find(core, user);
    roaring_bitmap_t *slots = nodeset_new(core->arena);
    uint64_t count = 0;
    if (!booker)
        return 0;
    LIST_EACH (struct partition_entry, state, &booker->entries, of_booker) {
        roaring_bitmap_clear(slots);
        for (const struct claim *claim = state->claims; claim; claim = claim->next)
            count += claim->occupant.end > core->clock->now &&
                     roaring_bitmap_add_checked(slots, claim->occupant.slot);
    }
    return count;
}

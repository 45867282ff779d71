#include "runtime/entry.h"

#include <stdlib.h>

#include "runtime/peers.h"
#include "runtime/state.h"

struct entry *entry_find(struct core *core, const char *id)
{
    struct entry_state *state;
    HASH_FIND_STR(core->runtime->entries, id, state);
    return (struct entry *)state;
}

struct entry *entry_get(struct core *core, const char *id)
{
    struct entry *entry = entry_find(core, id);
    if (entry)
        return entry;
    INVARIANT(id_parse(id, NULL));
    struct entry_state *state = must_alloc(sizeof *state + strlen(id) + 1);
    state->entry.id = memcpy(state->id, id, strlen(id));
    state->position = ++core->runtime->last_position;
    HASH_ADD_STR(core->runtime->entries, id, state);
    core->runtime->hooks->on_new_entry(&state->entry);
    return &state->entry;
}

void entry_destroy(struct core *core, struct entry *entry)
{
    struct entry_state *state = entry_state_of(entry);
    struct reviews *reviews = &core->runtime->reviews;
    INVARIANT(!entry->paxos && !entry->partition && !entry->owner && !entry->api);
    heap_remove(&reviews->timers, &state->timer);
    heap_remove(&reviews->alarms, &state->alarm);
    heap_remove(&reviews->background, &state->background);
    link_remove(&state->unsaved);
    link_remove(&state->to_review);
    link_remove(&state->of_owner);
    HASH_DEL(core->runtime->entries, state);
    free(state);
}

struct entry *entry_first(const struct core *core)
{
    return (struct entry *)core->runtime->entries;
}

struct entry *entry_next(const struct entry *entry)
{
    return entry_state_of(entry)->hh.next;
}

uint64_t entry_position(const struct entry *entry)
{
    return entry_state_of(entry)->position;
}

size_t entry_count(const struct core *core)
{
    return HASH_COUNT(core->runtime->entries);
}

void entry_set_owner(struct entry *entry, const struct peer *owner)
{
    link_remove(&entry_state_of(entry)->of_owner);
    if (owner)
        list_append(&peer_state_of(owner)->owned, &entry_state_of(entry)->of_owner);
}

struct entry *entry_next_owned_by(const struct peer *owner, const struct entry *previous)
{
    const struct link *owned = &peer_state_of(owner)->owned;
    return (struct entry *)(previous ? LIST_NEXT(struct entry_state, owned,
                                                 entry_state_of(previous), of_owner)
                                     : LIST_FIRST(struct entry_state, owned, of_owner));
}

/* The index of ids. Nothing here writes to the store. */
#pragma once

#include "runtime/context.h"

/* All that this peer knows about one id. Each layer keeps its part behind its own pointer. */
struct entry {
    char *id;
    struct paxos_entry *paxos;
    struct partition_entry *partition;
    struct owner_tasks *owner; /* NULL unless the owner has work in progress */
    struct api_entry *api;
};

/* NULL if absent. */
struct entry *entry_find(struct core *core, const char *id);

/* Creates it if need be. The id must be valid. */
struct entry *entry_get(struct core *core, const char *id);

/* The layers must have freed their parts. */
void entry_destroy(struct core *core, struct entry *entry);

/* Entries are listed in the order of their creation, and positions count up in that order. First
 * and next return NULL after the last. */
struct entry *entry_first(const struct core *core);
struct entry *entry_next(const struct entry *entry);
uint64_t entry_position(const struct entry *entry);
size_t entry_count(const struct core *core);

/* A peer is pinged for as long as it owns an entry. `owner` may be NULL. */
void entry_set_owner(struct entry *entry, const struct peer *owner);

/* Returns the peer's entry after `previous`, or with NULL its first. Returns NULL after the
 * last. */
struct entry *entry_next_owned_by(const struct peer *owner, const struct entry *previous);

/* Indexes of entries by name, by creator, by time and by retry key. Nothing here writes to the
 * store. */
#pragma once

#include "runtime/entry.h"

void indexes_create(struct core *core);
void indexes_destroy(struct core *core);

void indexes_create_entry(struct entry *entry);
void indexes_store_entry(const struct entry *entry, StoredEntry *stored);
void indexes_load_entry(struct core *core, struct entry *entry, const StoredEntry *stored);
void indexes_destroy_entry(struct core *core, struct entry *entry);

/* Indexes the entry by the record's name and time and, while the record is live, undecided, or an
 * open or withdrawn request, by its creator. NULL takes it out of all. */
void indexes_update(struct core *core, struct entry *entry, const Record *record, bool is_chosen);

struct entries {
    struct entry **items;
    size_t count;
};

/* These return at most `limit` entries, in the step's arena. For a name, live reservations come
 * first, oldest first, and then closed ones, newest first. */
struct entries indexes_by_name(struct core *core, const char *name, size_t limit);
struct entries indexes_by_creator(struct core *core, const char *user, bool are_requests,
                                  size_t limit);

/* Finds those whose record has a window in the period, and some that lie near it, in no order.
 * False if that would be more than `limit`, or the period is too long to look up. */
bool indexes_by_time(struct core *core, int64_t start, int64_t end, size_t limit,
                     struct entries *entries);

/* A NULL key clears the entry's key. Another entry that has the key loses it. */
void indexes_set_retry_key(struct core *core, struct entry *entry, const char *key,
                           uint64_t fingerprint);

/* NULL if no entry has it. `fingerprint` may be NULL. */
struct entry *indexes_find_retry_key(struct core *core, const char *key, uint64_t *fingerprint);

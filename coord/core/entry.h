/* Entries and their indexes. Nothing here writes to the store: the caller says how urgent that is.
 */
#pragma once

#include "core/state.h"

struct retry_key {
    UT_hash_handle hh;
    struct entry *entry;
    uint64_t fingerprint;
    char key[];
};

/* The entries of the records with one name, or of the live records with one creator. */
struct shelf {
    UT_hash_handle hh;
    struct link tabs;
    char label[];
};

/* NULL if absent. */
struct entry *entry_find(struct core *core, const char *id);

/* Creates it if need be. The id must be valid. */
struct entry *entry_get(struct core *core, const char *id);

/* Its claims must be gone, and no task may refer to it. */
void entry_destroy(struct core *core, struct entry *entry);

/* The chosen record, or NULL. Borrowed for this step: change only a copy. */
const Record *entry_record(struct core *core, struct entry *entry);

/* The accepted record if there is one, else the chosen one, else NULL. */
const struct copy *entry_highest(const struct entry *entry);

/* Zero if nothing is known to be chosen. */
struct stamp entry_known(const struct entry *entry);

/* These copy the bytes. A NULL record clears. */
void entry_set_chosen(struct core *core, struct entry *entry, const Record *record, Bytes bytes);
void entry_set_accepted(struct core *core, struct entry *entry, const Record *record, Bytes bytes);

/* A copy in the step's arena, or NULL. */
Pointer *entry_pointer(struct core *core, const struct entry *entry);
void entry_set_pointer(struct core *core, struct entry *entry, const Pointer *pointer);

/* A NULL key clears. A key leaves the entry that had it. */
void entry_set_retry_key(struct core *core, struct entry *entry, const char *key,
                         uint64_t fingerprint);
struct retry_key *entry_find_retry_key(struct core *core, const char *key);

/* NULL if it would be empty. */
struct shelf *entry_find_shelf(struct shelf *index, const char *label);

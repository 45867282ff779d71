/* The partition's part of an entry, as the layers above see it. */
#pragma once

#include "paxos/undecided.h"
#include "runtime/review.h"

void partition_entry_create(struct entry *entry);
void partition_entry_store(struct core *core, const struct entry *entry, StoredEntry *stored);

/* Call this after the entry's record has been loaded. Returns false if the stored data is
 * invalid. */
bool partition_entry_load(struct core *core, struct entry *entry, const StoredEntry *stored);

/* Drops the entry's claims, and leaves its natives in the scheduler. */
void partition_entry_destroy(struct core *core, struct entry *entry);

/* Whether the partition needs the record. `entry` may be NULL. */
bool partition_entry_needs(struct core *core, const struct entry *entry, const Record *record);

/* Applies the claim rule to a newly chosen record, and reconciles the scheduler. `before` may be
 * NULL. */
void partition_entry_on_chosen(struct core *core, struct entry *entry, const Record *before,
                               const Record *record);

/* Whether the entry must stay after its id is final. A scheduler that crashes may bring a native
 * back, and resv must still recognise it as its own. */
bool partition_entry_outlasts_id(const struct entry *entry);

/* Drops the claims of such an entry, and starts removing its natives. */
void partition_entry_on_final(struct core *core, struct entry *entry);
bool partition_entry_is_final(const struct entry *entry);

/* Whether a final entry's natives have been gone for long enough that it can be deleted. If not,
 * sets `wake` to the time to ask again. */
bool partition_entry_is_clear(struct core *core, struct entry *entry, struct wake *wake);

/* Says whether the entry waits for a decision: on held claims, or on natives found after a lost
 * disk. */
struct undecided partition_entry_undecided(const struct entry *entry);

/* Tells the owner where the record's shards differ from the facts here, and repeats that until the
 * record is corrected. */
void partition_entry_report(struct core *core, struct entry *entry, const Record *record,
                            struct wake *wake);

bool partition_entry_has_claims(const struct entry *entry);
bool partition_entry_has_natives(const struct entry *entry);
bool partition_entry_is_recovering(const struct entry *entry);

/* Whether the entry may come from a backup. Its natives are left alone until an audit has
 * passed. */
bool partition_entry_awaits_audit(struct core *core, struct entry *entry);

/* The partition's part of an entry, as the layers above see it. */
#pragma once

#include "paxos/undecided.h"
#include "runtime/review.h"

void partition_entry_create(struct entry *entry);
void partition_entry_store(struct core *core, const struct entry *entry, StoredEntry *stored);

/* After the entry's record has been loaded. False if what is stored is not valid. */
bool partition_entry_load(struct core *core, struct entry *entry, const StoredEntry *stored);

/* Drops its claims. Its natives stay as they are. */
void partition_entry_destroy(struct core *core, struct entry *entry);

/* Whether the partition needs the record. `entry` may be NULL. */
bool partition_entry_needs(struct core *core, const struct entry *entry, const Record *record);

/* Commits and drops claims by the rule, and has the scheduler follow. `before` may be NULL. */
void partition_entry_on_chosen(struct core *core, struct entry *entry, const Record *before,
                               const Record *record);

/* Whether an entry whose id is final has to stay, since a scheduler that crashes may bring a native
 * back, which must still be known as resv's own. */
bool partition_entry_outlasts_id(const struct entry *entry);

/* For such an entry: drops its claims, and has its natives removed. */
void partition_entry_on_final(struct core *core, struct entry *entry);
bool partition_entry_is_final(const struct entry *entry);

/* For a final one: whether the scheduler has had none of its natives for long enough that it can
 * go. Otherwise says when to ask again. */
bool partition_entry_is_clear(struct core *core, struct entry *entry, struct wake *wake);

/* Its held claims, or its natives after a lost disk. */
struct undecided partition_entry_undecided(const struct entry *entry);

/* Tells the owner, again and again, where the record's shards here differ from what is so. */
void partition_entry_report(struct core *core, struct entry *entry, const Record *record,
                            struct wake *wake);

bool partition_entry_has_claims(const struct entry *entry);
bool partition_entry_has_natives(const struct entry *entry);
bool partition_entry_is_recovering(const struct entry *entry);

/* Whether it may come from a backup, so that its natives stay as they are until an audit. */
bool partition_entry_awaits_audit(struct core *core, struct entry *entry);

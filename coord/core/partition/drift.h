/* Drift is a change that someone makes to a native directly in the scheduler. When resv undoes one,
 * the partition stores a history entry, and sends it to the owner until the record has it. */
#pragma once

#include "runtime/entry.h"

/* Describes how `have` differs from `want`, as in "ended at 2027-03-01 10:00 UTC, admitted bob".
 * Returns "" if it does not. The caller has compared the nodes. */
char *drift_describe(struct core *core, struct arena *arena, const Native *have, const Native *want,
                     bool has_same_nodes);

/* Logs an undone change, and keeps it for the history if the record is open. */
void drift_note(struct core *core, struct entry *entry, const char *detail);

/* Returns the history entries that the record still lacks, in the step's arena, and drops the
 * rest. */
Trouble *drift_unrecorded(struct core *core, struct entry *entry, const Record *chosen);

void drift_store(struct core *core, const struct entry *entry, StoredEntry *stored);
void drift_load(struct core *core, struct entry *entry, const StoredEntry *stored);
void drift_discard(struct entry *entry);

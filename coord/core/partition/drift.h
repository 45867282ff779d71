/* Changes that others make to natives. What resv undoes goes into the reservation's history: the
 * partition keeps each line, and sends it to the owner until the record has it. */
#pragma once

#include "runtime/entry.h"

/* What the scheduler has otherwise, as in "ended at 2027-03-01 10:00 UTC, had the users bob"; "" if
 * nothing. The caller has compared the nodes. */
char *drift_describe(struct core *core, struct arena *arena, const Native *have, const Native *want,
                     bool has_same_nodes);

/* Logs it, and keeps it for the history if the record is open. */
void drift_note(struct core *core, struct entry *entry, const char *detail);

/* The lines that the record lacks, as the deeds of a message in the step's arena. Forgets the
 * others. */
Trouble *drift_unrecorded(struct core *core, struct entry *entry, const Record *chosen);

void drift_store(struct core *core, const struct entry *entry, StoredEntry *stored);
void drift_load(struct core *core, struct entry *entry, const StoredEntry *stored);
void drift_discard(struct entry *entry);

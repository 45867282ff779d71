/* After a lost or restored disk: natives that the store does not know, but that may be its own.
 *
 * For each such id the whole site is asked. If any peer has a record, that one stands. If none has,
 * it was a reservation of this partition alone, and its record is made again from the natives. */
#pragma once

#include "core/jury.h"

/* `ids` are those that natives are named after, and that are not known to be ours. */
void takeback_on_inventory(struct core *core, struct words ids);

/* For a record that is founded anew. If it was this partition's alone it comes from a backup, and
 * takes the windows, nodes and users that its natives have by now. */
void takeback_follow(struct core *core, struct entry *entry, Record *draft);

/* The record for an id that no peer knows; NULL if there is nothing to take back. */
Record *takeback_draft(struct core *core, struct entry *entry, struct juries juries);

/* After a lost or restored disk: a record that is made, or brought up to date, from its natives. */
#pragma once

#include "paxos/jury.h"
#include "runtime/entry.h"

/* For a record that is founded anew. If it was this partition's alone it comes from a backup, and
 * takes the windows, nodes and users that its natives have by now. */
void recovered_record_follow(struct core *core, struct entry *entry, Record *draft);

/* The record for an id that no peer knows; NULL if there is nothing to take back. */
Record *recovered_record_draft(struct core *core, struct entry *entry, struct juries juries);

/* Rebuilds a record, or brings it up to date, from its natives after a lost or restored disk. */
#pragma once

#include "paxos/jury.h"
#include "runtime/entry.h"

/* Call this when a record gets a new jury after its old one was lost. If this peer was its only
 * juror it comes from a backup, so it takes the windows, nodes and users that its natives have
 * now. */
void recovered_record_follow(struct core *core, struct entry *entry, Record *draft);

/* Rebuilds the record of an id that no peer knows. Returns NULL if it has no usable natives. */
Record *recovered_record_draft(struct core *core, struct entry *entry, struct juries juries);

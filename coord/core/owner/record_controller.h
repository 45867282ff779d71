/* Decides what an entry needs next, from its state alone: ask, elect, report, audit, or forget. A
 * crash or a lost message is therefore no special case. Timers only cause reviews (DESIGN.md,
 * promise 8). */
#pragma once

#include "paxos/jury.h"
#include "runtime/entry.h"

void record_controller_create(struct core *core);
void record_controller_destroy(struct core *core);

/* Does what is due, and schedules the next review. Returns false if the entry can be deleted. */
bool record_controller_review(struct core *core, struct entry *entry);

/* Reviews the entries that the peer owns. With `audit`, also asks their juries whether a write was
 * missed. */
void record_controller_review_owned_by(struct core *core, const struct peer *owner, bool audit);
void record_controller_review_all(struct core *core);

/* Notes the entry's owner, to be pinged, and its priority for reviews. `chosen` may be NULL. */
void record_controller_on_record(struct core *core, struct entry *entry, const Record *chosen);

/* Returns the value to write when an election found none: a record rebuilt from the natives, or
 * else an abort. */
Record *record_controller_recover(struct core *core, struct entry *entry, struct juries juries);

/* Adds to the history that this peer becomes the owner. */
void record_controller_on_takeover(struct core *core, Record *draft);

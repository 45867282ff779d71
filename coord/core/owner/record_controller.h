/* Deciding what an entry needs next, from its state alone: ask, elect, report, audit, or forget.
 * So a crash or a lost message is no special case. Timers only cause reviews (promise 8). */
#pragma once

#include "paxos/jury.h"
#include "runtime/entry.h"

void record_controller_create(struct core *core);
void record_controller_destroy(struct core *core);

/* Does what is due, and schedules the next review. Returns false if the entry is of no more use. */
bool record_controller_review(struct core *core, struct entry *entry);

/* With `audit`, their juries are also asked whether anything was missed. */
void record_controller_review_owned_by(struct core *core, const struct peer *owner, bool audit);
void record_controller_review_all(struct core *core);

/* Notes whom to watch for the entry, and how urgent it is. `chosen` may be NULL. */
void record_controller_on_record(struct core *core, struct entry *entry, const Record *chosen);

/* For an id of which an election has found no record: one made from its natives, or else an abort.
 */
Record *record_controller_recover(struct core *core, struct entry *entry, struct juries juries);

/* Adds to the history that this peer becomes the owner. */
void record_controller_on_takeover(struct core *core, Record *draft);

/* What the owner does as time passes: reminders, the begin and end of each slot, and the release of
 * ended or idle slots. */
#pragma once

#include "runtime/review.h"

/* Brings the draft up to now. Returns whether it changed. */
bool lifecycle_advance(struct core *core, struct entry *entry, Record *draft);

/* Sets `wake` to the next time that something is due, and asks the partitions about jobs if
 * needed. */
void lifecycle_review(struct core *core, struct entry *entry, const Record *record,
                      struct wake *wake);

/* For a new or moved window: a reminder whose time has passed is not sent. */
void lifecycle_reset_reminders(struct core *core, const Record *record, Slot *slot);

/* The owner's duties as time passes: reminders, begin, end, release, and giving back what is idle.
 */
#pragma once

#include "runtime/review.h"

/* Brings the draft up to now. Returns whether it changed. */
bool lifecycle_advance(struct core *core, struct entry *entry, Record *draft);

/* Says when it will next have something to do, and asks the partitions what it needs to know. */
void lifecycle_review(struct core *core, struct entry *entry, const Record *record,
                      struct wake *wake);

/* For a new or moved window: a reminder whose time has passed is not sent. */
void lifecycle_reset_reminders(struct core *core, const Record *record, Slot *slot);

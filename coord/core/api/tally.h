/* Counts the reservations that this peer owns by their state, so that metrics need no list. */
#pragma once

#include "runtime/entry.h"

/* `chosen` is NULL if the entry has no record any more. */
void tally_update(struct core *core, struct entry *entry, const Record *chosen);

/* In the step's arena. It costs as much as the reservations near the time since the last call. */
Tally *tally_read(struct core *core);

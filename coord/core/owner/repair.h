/* The owner's own changes to a record: nodes for the slots that lack them, and the next occurrences
 * of an endless series. A slot that cannot be repaired stays as it is. */
#pragma once

#include "placement/plans.h"

/* In the step's arena; NULL if the record is closed. `expansion` may be NULL. */
Record *repair_draft(struct core *core, const Record *current, const Expansion *expansion);

/* Whether the slot lacks nodes, or the shape that it had, and a repair might find them. */
bool repair_is_needed(struct core *core, const Record *record, const Slot *slot);

void repair_add_plans(struct booking *booking);

/* After placement: whether holding and writing would change anything. */
bool repair_is_worthwhile(const struct booking *booking, const Record *current);

/* Adds what failed, history and events to the draft. NULL if there is nothing to write. */
Record *repair_complete(const struct booking *booking, const Record *current, Record *draft);

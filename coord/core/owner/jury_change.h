/* A jury changes through a joint record, which needs a majority of both juries. Each of these
 * changes a draft, and returns whether it did. */
#pragma once

#include "runtime/context.h"

/* Makes the draft joint if it should have another jury. */
bool jury_change_begin(struct core *core, Record *draft);

/* If the draft is joint, leaves it with the new jury alone. */
bool jury_change_finish(struct core *core, Record *draft);

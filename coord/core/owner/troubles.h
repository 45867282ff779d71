/* What partitions have reported of their shards, written into the record. */
#pragma once

#include "owner/state.h"

/* Returns whether the draft changed. With `for_real` it will be written, so the reports are used
 * up. `tasks` may be NULL. */
bool troubles_apply(struct core *core, struct owner_tasks *tasks, Record *draft, bool for_real);

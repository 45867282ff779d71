/* Writes into the record what partitions have reported about their shards. */
#pragma once

#include "owner/state.h"

/* Returns whether the draft changed. With `will_write` the reports are consumed. `tasks` may be
 * NULL. */
bool troubles_apply(struct core *core, struct owner_tasks *tasks, Record *draft, bool will_write);

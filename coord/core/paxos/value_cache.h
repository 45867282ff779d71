/* Values are kept packed, and the few that are in use are read again and again. */
#pragma once

#include "runtime/context.h"

/* NULL for bad bytes. Borrowed for this step: change only a copy. */
const Record *value_decode(struct core *core, Bytes bytes);

void value_cache_destroy(struct core *core);

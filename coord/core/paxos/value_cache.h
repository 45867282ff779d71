/* A small cache of decoded values. Values are kept packed, and the few in use are read many
 * times. */
#pragma once

#include "runtime/context.h"

/* Returns NULL for invalid bytes. The result is borrowed for this step, and must be copied before
 * it is changed. */
const Record *value_decode(struct core *core, Bytes bytes);

void value_cache_destroy(struct core *core);

/* Records are kept packed, and the few that are in use are looked at again and again. */
#pragma once

#include "core/state.h"

/* record_unpack with a small cache. NULL for bad bytes. Borrowed for this step: change only a copy.
 */
const Record *decode_record(struct core *core, Bytes bytes);

void decode_release(struct core *core);

/* After a lost or restored disk: natives that the store does not know, but that may be its own.
 *
 * For each such id the whole site is asked. If any peer has a record, that one stands. If none has,
 * it was a reservation of this partition alone, and its record is made again from the natives. */
#pragma once

#include "runtime/context.h"

/* `ids` are those that natives are named after, and that are not known to be ours. */
void recovery_on_inventory(struct core *core, struct words ids);

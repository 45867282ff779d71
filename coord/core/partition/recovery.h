/* Recovers natives that a lost or restored store does not know, but that may be its own.
 *
 * Every peer is asked about each such id. If one has a record, that record is used. If none has,
 * the reservation was in this partition alone, and its record is rebuilt from the natives. */
#pragma once

#include "runtime/context.h"

/* `ids` are those that natives are named after, and that are not known to be ours. */
void recovery_on_inventory(struct core *core, struct words ids);

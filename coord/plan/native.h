/* Compares a scheduler's reservation with the wanted one, and finds natives in an inventory. It has
 * no side effects. */
#pragma once

#include "proto/pb.h"

/* A start this close to now counts as "now", and an end as "over", since schedulers refuse to set
 * either. */
#define NATIVE_MARGIN_SECONDS 1

/* A native is approximate if its scheduler may shift its times. One that is asked to start now may
 * start this much later. */
#define NATIVE_LATE_SECONDS 15

static inline bool native_floats(const Native *native)
{
    return native->recurrence == NATIVE__RECURRENCE__FLOATING;
}

/* If the spec is of floating maintenance, gives the native the window that it has at that moment.
 * It is not marked as maintenance, which it has yet to become. */
void native_float_as(Native *native, const Spec *spec, int64_t now);

/* A floating native's window is that of the moment when it was seen, and never runs out. */
static inline bool native_has_ended(const Native *native, int64_t now)
{
    return native->end <= now && !native_floats(native);
}

/* An approximate native of maintenance may also be a second shorter at each end. Of floating ones
 * only the length is compared. */
bool native_starts_as(const Native *have, const Native *want, int64_t now);
bool native_ends_as(const Native *have, const Native *want);

/* An approximate native may also have GPUs or memory that were not asked for, by a default. */
bool native_has_amount(struct arena *scratch, const Native *have, const Native *want);

/* Returns NULL if there is none. During a rename there are two, and this returns the one with the
 * real window. */
const Native *native_with_tag(const Inventory *inventory, const char *tag);

/* The tag of the reservation that has adopted the native of that name; NULL if none has. */
char *native_adopter(const Inventory *adopted, const char *name);

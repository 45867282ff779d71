/* What the people who look after a reservation may do without an operator, whatever the limits. It
 * has no side effects. */
#pragma once

#include "proto/pb.h"

/* Whether the caller has booked it, or is one of its managers. */
bool delegation_looks_after(const Record *record, const Caller *caller);

/* Whether the alter only changes the users, or gives time or nodes back. Its creator may also
 * change its name, its managers, its reason, its mail and reminders, and when it is released if
 * idle. */
bool delegation_covers(struct arena *scratch, const Alter *alter, const Record *current,
                       const Caller *caller);

/* Whether the need asks for no more nodes than the booked slot has, and for no others by name. */
bool delegation_keeps_nodes(struct arena *scratch, const Need *need, const Record *current,
                            const Slot *slot);

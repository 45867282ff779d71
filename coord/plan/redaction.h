/* What a user of a private site may see. It has no side effects, and results live in the arena or
 * are borrowed. */
#pragma once

#include "proto/pb.h"

/* Whether the record concerns the user so little that it is left out altogether. */
bool redaction_omits(const Record *record, const Memberships *viewer);

/* The reply to a request of that kind, without what belongs to others. Their reservations remain as
 * busy time. */
Reply *redaction_of_reply(struct arena *arena, const Reply *reply, Request__BodyCase asked,
                          const Memberships *viewer);

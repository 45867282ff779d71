/* A partition's answer to "hold these nodes": yes only once the claim is synced and the scheduler
 * has agreed. */
#pragma once

#include "core/state.h"

void holds_on_hold(struct core *core, struct peer *from, const Message *message);

/* Answered once the scheduler reflects the record with that stamp, or cannot be made to. */
void holds_on_await(struct core *core, struct peer *from, const Message *message);

/* Looks again at the holds and awaits that wait for this entry. */
void holds_resume(struct core *core, struct entry *entry);

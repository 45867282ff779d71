/* Phase one of a booking's two-phase commit. A partition says yes to a hold only once the claim is
 * synced and the scheduler has agreed. */
#pragma once

#include "runtime/peers.h"

void holds_on_hold(struct core *core, const struct peer *from, const Message *message);

/* Answers once the scheduler matches the record with that stamp, or cannot be made to. */
void holds_on_await(struct core *core, const struct peer *from, const Message *message);

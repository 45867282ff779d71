/* A partition's answer to "hold these nodes": yes only once the claim is synced and the scheduler
 * has agreed. */
#pragma once

#include "runtime/peers.h"

void holds_on_hold(struct core *core, const struct peer *from, const Message *message);

/* Answered once the scheduler reflects the record with that stamp, or cannot be made to. */
void holds_on_await(struct core *core, const struct peer *from, const Message *message);

/* Messages that wait for a later step, because this one has done its share of work. */
#pragma once

#include "runtime/peers.h"

/* Handles the message, or queues a copy behind those that wait. Heartbeats never wait, so a busy
 * peer does not seem dead. Repeats of a queued message are dropped, and so are other peers'
 * messages once the queue is full. */
void inbox_take(struct core *core, const struct peer *from, const Message *message);

/* Handles the first that waits, and returns whether there was one. */
bool inbox_take_next(struct core *core);

bool inbox_is_empty(const struct core *core);
void inbox_destroy(struct core *core);

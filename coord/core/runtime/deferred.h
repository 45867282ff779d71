/* Messages that cannot be answered yet. An empty list is NULL. */
#pragma once

#include "runtime/peers.h"

struct deferred {
    struct deferred *next;
    const struct peer *from;
    uint64_t ticket;
    uint64_t mark; /* what it waits for, such as a poll's number; ascending in a list */
    handler_fn *resume;
    Bytes bytes;
};

/* Copies the message. Duplicates, and messages beyond a limit, are dropped, since senders repeat
 * them. */
void deferred_add(struct core *core, struct deferred **list, const struct peer *from,
                  const Message *message, uint64_t mark, handler_fn *resume);

bool deferred_has(const struct deferred *list, const struct peer *from, const Message *message);

/* Removes the messages with a mark up to `mark`, and passes each to its handler, which may defer it
 * again. */
void deferred_resume(struct core *core, struct deferred **list, uint64_t mark);

void deferred_discard(struct deferred **list);

/* Messages that cannot be answered yet. A list of them starts as NULL. */
#pragma once

#include "runtime/peers.h"

struct deferred {
    struct deferred *next;
    const struct peer *from;
    uint64_t ticket;
    uint64_t mark; /* says what it waits for; marks do not fall along a list */
    handler_fn *resume;
    Bytes bytes;
};

/* Keeps one copy of each question, and not without bound: its sender repeats it anyway. */
void deferred_add(struct core *core, struct deferred **list, const struct peer *from,
                  const Message *message, uint64_t mark, handler_fn *resume);

bool deferred_has(const struct deferred *list, const struct peer *from, const Message *message);

/* Takes out those with a mark up to `mark` and gives each to its handler, which may defer it again.
 */
void deferred_resume(struct core *core, struct deferred **list, uint64_t mark);

void deferred_discard(struct deferred **list);

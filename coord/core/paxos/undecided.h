/* A peer that does not know the outcome of a write asks a juror, who settles it by an election. */
#pragma once

#include "proto/stamp.h"
#include "runtime/peers.h"
#include "runtime/review.h"

/* What the layers above are waiting to see decided. */
struct undecided {
    bool waits;
    struct stamp stamp; /* the lowest stamp of a chosen value that decides it */
};

/* Asks a juror if this peer has waited long enough, and returns whether it asked. */
bool undecided_review(struct core *core, struct entry *entry, struct undecided above,
                      struct wake *wake);

void undecided_on_ask(struct core *core, const struct peer *from, const Message *message);

/* A peer that has a write whose fate it does not know asks a juror, who then settles it. */
#pragma once

#include "proto/stamp.h"
#include "runtime/peers.h"
#include "runtime/review.h"

/* What the layers above wait to see decided. */
struct undecided {
    bool waits;
    struct stamp stamp; /* that a chosen value must reach */
};

/* Asks if this peer has waited long enough, and returns whether it did. */
bool undecided_review(struct core *core, struct entry *entry, struct undecided above,
                      struct wake *wake);

void undecided_on_ask(struct core *core, const struct peer *from, const Message *message);

/* Tells every peer that a value concerns that it has been chosen. */
#pragma once

#include "runtime/entry.h"
#include "runtime/peers.h"

/* Sends the value to its jurors, its audience, its issuer and `others`, and repeats that until they
 * have stored it. Replaces an earlier broadcast, and inherits the peers that have not answered
 * it. */
void commit_broadcast_start(struct core *core, struct entry *entry, const Record *record,
                            Bytes bytes, struct words others);

void commit_broadcast_on_learned(struct core *core, const struct peer *from,
                                 const Message *message);

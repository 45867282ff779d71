/* Telling the peers that a value concerns that it is chosen. */
#pragma once

#include "runtime/entry.h"
#include "runtime/peers.h"

/* Sends it to its jurors, its audience, its issuer and `others`, and repeats it until they have
 * stored it. Takes over from an earlier broadcast. */
void commit_broadcast_start(struct core *core, struct entry *entry, const Record *record,
                            Bytes bytes, struct words others);

void commit_broadcast_on_learned(struct core *core, const struct peer *from,
                                 const Message *message);

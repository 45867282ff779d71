/* Stores the core's state as keys and values. Changes are noted here, and written with the next
 * batch. */
#pragma once

#include "interface/keys.h"
#include "runtime/barrier.h"
#include "runtime/entry.h"
#include "runtime/peers.h"

void persist_entry(struct core *core, struct entry *entry, enum urgency urgency);

/* For an entry that has been destroyed. */
void persist_entry_removal(struct core *core, const char *id);

/* Makes later effects wait until the disk has the entry as it is now. */
void persist_await_entry(struct core *core, struct entry *entry);

/* Packs the message at once; an empty one removes the item. */
void persist_item(struct core *core, const char *prefix, const char *name, const void *message,
                  enum urgency urgency);

/* Copies the text. The write is lazy. */
void persist_text(struct core *core, const char *key, const char *text);

/* Every batch has the identity, and this peer's time in it. These two ask for a batch. */
void persist_identity(struct core *core);
void persist_time(struct core *core);

void persist_peer(struct core *core, const struct peer *peer);

/* Returns a packed Batch of all noted changes, in the step's arena. */
Bytes persist_take_batch(struct core *core);

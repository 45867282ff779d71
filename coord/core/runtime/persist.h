/* The core's state as keys and values. Changes are noted, and written out when a batch is cut. */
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

void persist_identity(struct core *core);
void persist_peer(struct core *core, const struct peer *peer);

/* A packed Batch of all that was noted, in the step's arena. */
Bytes persist_cut_batch(struct core *core);

/* The core's state as keys and values. Changes are noted, and written out when a batch is cut. */
#pragma once

#include "core/outbox.h"

void persist_entry(struct core *core, struct entry *entry, enum urgency urgency);
void persist_entry_removal(struct core *core, struct entry *entry);

#define BOOTS_PREFIX "5boots/"
#define CLOUD_PREFIX "5cloud/"
#define HEALTH_PREFIX "6health/"
#define USAGE_PREFIX "7usage/"

/* For those four. Packs the message at once; an empty one removes the item. */
void persist_item(struct core *core, const char *prefix, const char *name, const void *message,
                  enum urgency urgency);

void persist_identity(struct core *core);
void persist_peer(struct core *core, struct peer *peer);

/* The order of the nodes, so that a restart gives them the same neighbours. */
void persist_nodes(struct core *core);

/* A packed Batch of all that was noted, in the step's arena. */
Bytes persist_cut_batch(struct core *core);

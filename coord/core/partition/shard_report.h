/* What this partition says of its shards, to the peer that holds them and to their owner. */
#pragma once

#include "partition/state.h"

/* The shard as this partition sees it, trouble included. */
Shard *shard_report_of(struct core *core, const struct claim *claim);

/* Where the record's shards here differ from that; NULL if nowhere. */
Trouble *shard_report_trouble(struct core *core, struct entry *entry, const Record *chosen);

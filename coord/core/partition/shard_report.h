/* Describes this partition's shards, for the answer to a hold and for reports to the owner. */
#pragma once

#include "partition/diagnosis.h"

/* Returns the shard as this partition sees it, with any trouble, in the step's arena. */
Shard *shard_report_of(struct core *core, const struct claim *claim, struct filter_memo *memo);

/* Returns where the record's shards here differ from that, or NULL if they do not. */
Trouble *shard_report_trouble(struct core *core, struct entry *entry, const Record *chosen,
                              bool of_all);

/* Gives the shard its amount and weight. */
void shard_report_resources(struct core *core, const struct amount *amount, const nodeset *nodes,
                            Shard *shard);

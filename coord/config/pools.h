/* The key "pools" of resvd.json. docs/cloud.md describes it. */
#pragma once

#include "config/config.h"

/* The tags that say whose an instance is. */
#define TAG_CLUSTER "resv-cluster"
#define TAG_PARTITION "resv-partition"
#define TAG_POOL "resv-pool"
#define TAG_NODE "resv-node"
#define TAG_KIND "resv-kind"   /* of a capacity reservation: a hash of what it is for */
#define TAG_BATCH "resv-batch" /* the nodes that one call has started, in its instances' order */
#define OWNER_TAGS 3

/* Adds their nodes' names to `all`. Errors go to the document. */
void pools_read(struct config *config, Policy *policy, struct value list, struct words *all);

/* Completes the tags, once the cluster file has been read. */
void pools_name_cluster(struct config *config, const char *cluster);

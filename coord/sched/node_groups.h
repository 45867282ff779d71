/* Sorting a scheduler's nodes into groups of those that are alike. */
#pragma once

#include "proto/pb.h"

/* Start with {arena}, where the groups will live. */
struct node_groups {
    struct arena *arena;
    struct group_entry *index;
};

/* Puts the node into the group with these traits, which it copies. `scratch` is used only during
 * the call. */
void node_groups_add(struct node_groups *node_groups, struct arena *scratch, const char *name,
                     const NodeGroup *traits);

/* Adds the groups to the inventory. Call it after a failure too, since it frees the index. */
void node_groups_finish(struct node_groups *node_groups, Inventory *inventory);

/* Sorting a scheduler's nodes into groups of those that are alike. */
#pragma once

#include "proto/pb.h"

/* Start with {arena}. */
struct kins {
    struct arena *arena;
    struct kin *index;
};

/* Copies what it needs. `scratch` is for the call only. */
void kins_add(struct kins *kins, struct arena *scratch, const char *name,
              const NodeGroup *likeness);

/* Adds the groups to the inventory. It must be called in any case. */
void kins_finish(struct kins *kins, Inventory *inventory);

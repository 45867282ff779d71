/* The ids that are final: over and forgotten. Each costs one bit, for ever. */
#pragma once

#include "runtime/context.h"

bool tombstones_have(struct core *core, const char *id);
void tombstones_add(struct core *core, const char *id);
bool tombstones_load(struct core *core, const char *name, Bytes bits);
void tombstones_destroy(struct core *core);

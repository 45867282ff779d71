/* Applies a patch to a record. It may read time zones from the disk, so the daemon calls it off the
 * loop, from any thread. */
#pragma once

#include "proto/pb.h"

/* The whole new content, at the record's revision, in the arena. NULL if the patch does not suit
 * the record, with the reason in `failure`. Rights and limits are not its business. */
Alter *patch_apply(struct arena *arena, const Patch *patch, const Record *current, int64_t now,
                   Failure *failure);

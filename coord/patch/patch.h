/* Applies a patch to a record. It may read time zones from the disk, so the daemon calls it off the
 * loop, from any thread. It trusts nothing in the patch. */
#pragma once

#include "proto/pb.h"

/* The whole new content, at the record's revision, in the arena. NULL if the patch does not suit
 * the record, with the reason in `failure`. An endless series is booked `horizon` seconds ahead.
 *
 * The caller checks the result as it would any Alter: rights, limits, and spec_check_slots. */
Alter *patch_apply(struct arena *arena, const Patch *patch, const Record *current, int64_t now,
                   int64_t horizon, Failure *failure);

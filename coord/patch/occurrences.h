/* When a reservation starts: the rules that booking and changing one share. Those that can fail
 * return false or NULL, with the reason in `failure`. */
#pragma once

#include "base/moment.h"
#include "proto/pb.h"

/* Refuses a start that is clearly past. */
bool patch_check_start(struct arena *arena, int64_t start, int64_t now, Failure *failure);

/* Refuses times and lengths that are out of range, or that contradict each other. */
bool patch_check_times(struct arena *arena, const Patch *patch, int64_t now, Failure *failure);

/* The starts of a series that are still to come, of which there is at least one: all, or if it is
 * endless, those within `horizon` seconds of the first. Sets series->booked_until. */
Expansion *patch_expand_series(struct arena *arena, Series *series, int64_t now, int64_t horizon,
                               Failure *failure);

/* The slot that the choice means, among those that have not ended. It is borrowed. */
Slot *patch_find_occurrence(struct arena *arena, const Record *record,
                            const OccurrenceChoice *choice, Failure *failure);

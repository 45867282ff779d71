/* Finds the earliest start at which a booking's only slot fits, across partitions. */
#pragma once

#include "placement/plans.h"

enum search_effort {
    SEARCH_BRIEFLY, /* for a hint */
    SEARCH_FULLY,
};

/* Searches from the slot's start up to `before`, if that is not 0. Reports 0 if nothing fits. */
void search_start(struct booking *booking, struct words partitions, int64_t before,
                  enum search_effort effort, void (*done)(void *booking, int64_t start));

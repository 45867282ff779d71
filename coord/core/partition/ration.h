/* A limit on the share of the time that one kind of poll may take, after a first burst. */
#pragma once

#include "runtime/context.h"

enum ration_kind {
    RATION_READS,   /* polls for requests that only look */
    RATION_CHANGES, /* slow polls for bookings, changes and repairs */
    RATION_CHECKS,  /* polls that follow a large cluster's check for changes */
    RATION_COUNT
};

/* How long until there may be another such poll; 0 if there may be one now. */
int64_t ration_wait_ms(const struct core *core, enum ration_kind kind);

/* Charges the poll that has just ended. */
void ration_charge(struct core *core, enum ration_kind kind, int64_t took_ms);

/* From a booking's offers to the parts of its plans. */
#pragma once

#include "core/booking.h"

struct allotment {
    bool placed;    /* every plan that is not optional; for a new reservation, at least one */
    bool complete;  /* every plan has all the nodes that it would like */
    bool contended; /* some plan fits only with nodes that undecided claims hold */
};

struct allotment allot(struct booking *booking);

/* NULL if the partition was not asked. */
const struct bidder *allot_bidder(const struct booking *booking, const char *partition);

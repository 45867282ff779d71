/* From a booking's offers to the parts of its plans. */
#pragma once

#include "placement/plans.h"

struct allocation {
    bool placed;    /* every plan that is not optional; for a new reservation, at least one */
    bool complete;  /* every plan has all the nodes that it would like */
    bool contended; /* some plan fits only with nodes that undecided claims hold */
};

struct allocation allocate(struct booking *booking);

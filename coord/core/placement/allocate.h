/* Decides from a booking's offers how many nodes each partition gives to each slot. */
#pragma once

#include "placement/plans.h"

struct allocation {
    bool placed;    /* all required slots fit, and for a new reservation at least one */
    bool complete;  /* every slot has as many nodes as it would like */
    bool contended; /* some slot fits only with nodes that undecided claims hold */
};

struct allocation allocate(struct booking *booking);

/* From a booking's offers to the parts of its plans. */
#pragma once

#include "core/booking.h"

struct allotment {
    bool placed;    /* every plan that is not optional; for a new reservation, at least one */
    bool complete;  /* every plan has all the nodes that it would like */
    bool contended; /* some plan fits only with nodes that undecided claims hold */
};

struct allotment allot(struct booking *booking);

/* The bidder's free nodes for the plan under that strictness, the kept ones included. */
uint32_t allot_free(const struct booking *booking, const struct plan *plan,
                    const struct bidder *bidder, enum strictness strictness);

/* NULL if the partition gave no offer. */
const SlotOffer *allot_offer(const struct booking *booking, const struct plan *plan,
                             const struct bidder *bidder);

/* NULL if the partition was not asked. */
const struct bidder *allot_bidder(const struct booking *booking, const char *partition);

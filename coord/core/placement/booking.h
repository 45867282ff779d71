/* A booking gets nodes for some slots of a draft record. It collects offers, places the slots, and
 * asks the partitions to hold the nodes. It writes no record.
 *
 * The parent task drives it. It calls booking_plan. On BOOKING_PLACED it chooses a stamp and calls
 * booking_hold. On BOOKING_HOLD_FAILED it voids that stamp and plans again. */
#pragma once

#include "paxos/jury.h"
#include "placement/plans.h"
#include "proto/stamp.h"

/* Becomes the parent's child. Copies the draft, whose id is "" for a new reservation. */
struct booking *booking_start(struct task *parent, const Record *draft,
                              void (*report)(void *parent, enum booking_result result));

/* Neither calls `report` before it returns. */
void booking_plan(struct booking *booking);
void booking_hold(struct booking *booking, const char *id, struct stamp stamp,
                  struct juries in_force);

/* After BOOKING_PLACED, returns the partitions that will be asked to hold, those with the most
 * nodes first. */
struct words booking_holders(const struct booking *booking);

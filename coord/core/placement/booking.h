/* Getting nodes for some slots of a draft: offers, placement, then holds.
 *
 * The parent drives it: plan; on PLACED choose a stamp and hold; on HOLD_FAILED void that stamp
 * and plan again. A booking writes no record. */
#pragma once

#include "paxos/jury.h"
#include "placement/plans.h"
#include "proto/stamp.h"

/* Copies the draft, whose id is "" for a new reservation. */
struct booking *booking_start(struct task *parent, const Record *draft,
                              void (*report)(void *parent, enum booking_result result));

/* Neither reports from within the call. */
void booking_plan(struct booking *booking);
void booking_hold(struct booking *booking, const char *id, struct stamp stamp,
                  struct juries in_force);

/* After PLACED: the partitions that will be asked to hold, those with the most nodes first. */
struct words booking_holders(const struct booking *booking);

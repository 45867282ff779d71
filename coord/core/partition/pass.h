/* One run through the operations that an entry's natives need. reconcile.c decides when. */
#pragma once

#include "partition/backing.h"
#include "partition/state.h"

bool pass_can_begin(struct core *core, const struct backing *backing);

/* Compares, and takes the first step if there is one. */
void pass_begin(struct core *core, struct backing *backing);

/* After the claims changed: begins a pass, now or when the one under way has been cut short. */
void pass_renew(struct core *core, struct backing *backing);

/* Cuts short a pass that is under way, after its present step. */
void pass_outdate(struct backing *backing);

/* Asks whether running jobs stand in the way of a held change. Returns whether the claim has to
 * wait for the answer, which it need not if its native has not started. */
bool pass_check(struct core *core, struct backing *backing, const struct claim *claim,
                const Access *access);

void pass_on_op_done(struct core *core, struct backing *backing, const struct event *event);
void pass_discard(struct backing *backing);

/* A pass plans the operations that an entry's natives need, and runs them one at a time.
 * reconcile.c decides when a pass begins. */
#pragma once

#include "partition/native_state.h"
#include "partition/state.h"

bool pass_can_begin(struct core *core, const struct native_state *native_state);

/* Plans a pass, and starts its first operation if there is one. */
void pass_begin(struct core *core, struct native_state *native_state);

/* Call this after the claims changed. Begins a pass now, or as soon as the running one has
 * stopped. */
void pass_renew(struct core *core, struct native_state *native_state);

/* Stops a running pass after its present operation. */
void pass_outdate(struct native_state *native_state);

/* Asks the scheduler whether running jobs prevent a held change. Returns whether the claim must
 * wait for the answer. It need not if its native has not started. */
bool pass_check(struct core *core, struct native_state *native_state, const struct claim *claim,
                const Access *access);

void pass_on_op_done(struct core *core, struct native_state *native_state,
                     const struct event *event);
void pass_discard(struct native_state *native_state);

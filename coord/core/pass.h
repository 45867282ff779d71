/* One run through the steps that an entry's natives need, and what is believed of them between
 * runs. Private to reconcile.c, which owns each backing and decides when to compare. */
#pragma once

#include "core/complaint.h"
#include "core/state.h"

struct backing {
    struct link link;
    struct entry *entry;
    Bytes have;        /* a packed Inventory: the natives that the scheduler is believed to have */
    struct pass *pass; /* NULL unless a step is out */
    const Inventory *decoded; /* `have`, during step `decoded_in` */
    uint64_t decoded_in;
    uint64_t trusted_poll; /* earlier looks began before the last step ended */
    bool unsure;           /* `have` must be looked at before the next step */
    bool due;              /* compare again after the next look, even if `have` is the same */
    bool holds_backed;
    uint64_t would_hash;  /* of the steps that were last logged instead of taken */
    bool doubts;          /* a command may yet act, so a name that `have` lacks may not be gone */
    int64_t doubts_until; /* a look that begins after this ends that */
    uint64_t passed_poll; /* the jobs of this look have been passed on */
    struct timer timer;
    struct complaint complaint;
    uint32_t relapses;                 /* looks in a row after which the same had to be undone */
    uint64_t undone_hash, undone_poll; /* the first thing undone after that look */
    int64_t rescue_failures, rescues_from; /* no job is rescued until then */
    int64_t last_job_at;
};

/* Copies `have`. */
void backing_set_have(struct backing *backing, Bytes have);

/* For so long, a command that went out may yet act. */
void backing_doubt(struct core *core, struct backing *backing, int64_t duration_ms);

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

void pass_on_step_done(struct core *core, struct backing *backing, const struct event *event);
void pass_discard(struct backing *backing);

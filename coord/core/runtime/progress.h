/* Finds out that a store is an old copy. DESIGN.md, "Old stores".
 *
 * Every envelope says how far its sender's store has come, and how far the sender has seen the
 * receiver's come. A store's history has branches, whose numbers are partly random. One begins
 * wherever a copy may have been put in its place, so what two copies write never looks alike. */
#pragma once

#include "runtime/peers.h"

/* Ends the current branch, and returns the number of the next. */
uint64_t progress_branch_off(struct core *core);

/* Call this once the run has its number. */
void progress_begin_run(struct core *core);

/* Forgets the branches of an earlier incarnation, and begins the run. */
void progress_start_over(struct core *core);

/* Whether the sender has seen a write that this store lacks. */
bool progress_is_behind(struct core *core, const struct peer *from, const Envelope *envelope);

enum sender_store {
    SENDER_IS_CURRENT,
    SENDER_MAY_BE_LATE, /* the envelope was overtaken, or its sender was resumed from a snapshot */
    SENDER_IS_UNPROVEN, /* it has yet to say that it has all that was seen of it */
};

/* Also notes how far a current sender has come. */
enum sender_store progress_check_sender(struct core *core, const struct peer *from,
                                        const Envelope *envelope);

bool progress_load(struct core *core, const char *name, Bytes value);

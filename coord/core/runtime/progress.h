/* Finds out that a store is an old copy. DESIGN.md, "Old stores".
 *
 * Every envelope says how far its sender's store has come, and how far the sender has seen the
 * receiver's come. A run's number is partly random, so a store that is started twice from the same
 * copy has two different runs. */
#pragma once

#include "runtime/peers.h"

/* Notes where the last run ended. Call it before the run's number changes. */
void progress_end_run(struct core *core);

/* Forgets the runs of an earlier incarnation. */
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

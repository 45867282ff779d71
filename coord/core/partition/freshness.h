/* Decides whether the last poll will do for a message, and defers the message if it will not. */
#pragma once

#include "runtime/peers.h"

enum freshness {
    /* A new booking, which the scheduler would refuse if jobs stood in its way. It needs no list of
     * jobs, and on a large cluster no poll. */
    FRESHNESS_FIRST_TRY,
    FRESHNESS_NODES,    /* it may share a recent poll, if polls are slow */
    FRESHNESS_LAST_TRY, /* it would be refused, and shares a poll only once the ration is used up */
    FRESHNESS_JOBS,     /* a job may have been submitted a moment ago */
};

/* Returns true if the message now waits for a poll. No change depends on one that `only_reads`. If
 * such messages keep coming, they wait longer or share slow polls, so that no user can keep the
 * scheduler busy. */
bool freshness_defer(struct core *core, const struct peer *from, const Message *message,
                     enum freshness freshness, bool only_reads, handler_fn *resume);

/* Whether a last try might see more than the last poll shows. */
bool freshness_may_be_outdated(const struct core *core);

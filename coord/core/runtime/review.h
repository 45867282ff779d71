/* The queue of entries to review. Any layer may add an entry, and the review decides from the
 * entry's state alone what it needs next. */
#pragma once

#include "runtime/entry.h"

/* Reviews the entry ahead of all background reviews, usually within this step. */
void review_soon(struct core *core, struct entry *entry);

/* Reviews the entry when there is capacity for background work, lowest priority value first. */
void review_in_background(struct core *core, struct entry *entry);
void review_set_priority(struct entry *entry, int64_t priority);

/* Elections, audits and repairs call these, since they take up that capacity. */
void review_begin_background(struct core *core);
void review_end_background(struct core *core);

/* The earliest times at which an entry needs another review. */
struct wake {
    int64_t at_ms;
    int64_t wall; /* compared with clock->passed */
};

static inline void wake_at(struct wake *wake, int64_t at_ms)
{
    wake->at_ms = MIN(wake->at_ms, at_ms);
}

static inline void wake_at_wall(struct wake *wake, int64_t wall)
{
    wake->wall = MIN(wake->wall, wall);
}

/* Replaces the times of the entry's next review. */
void review_schedule(struct core *core, struct entry *entry, struct wake wake);

/* Does one review if any is due, and says whether it did. */
bool review_next(struct core *core);

/* When the next is due, on the monotonic clock. */
int64_t review_wake_at(const struct core *core);

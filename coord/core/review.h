/* Deciding what an entry needs next, from its state alone: ask, stand, report, audit, or forget.
 * So a crash or a lost message is no special case. Timers only cause reviews (promise 8). */
#pragma once

#include "core/state.h"

/* Before this step ends. */
void review_soon(struct core *core, struct entry *entry);

/* When there is capacity for background work; the soonest reservation goes first. */
void review_in_turn(struct core *core, struct entry *entry);

/* Something undecided has just been heard of: ask about it only if it stays so. */
void review_doubt_later(struct core *core, struct entry *entry);

/* With `audit`, also ask the juries whether anything was missed. */
void review_owned_by(struct core *core, struct peer *owner, bool audit);
void review_all(struct core *core);

/* Does one review if any is due, and says whether it did. */
bool review_next(struct core *core);

/* When the next is due, on the monotonic clock. */
int64_t review_wake_at(const struct core *core);

/* The earliest times at which an entry needs another look. */
struct wake {
    int64_t at_ms;
    int64_t wall;
};

static inline void wake_at(struct wake *wake, int64_t at_ms)
{
    wake->at_ms = MIN(wake->at_ms, at_ms);
}

static inline void wake_at_wall(struct wake *wake, int64_t wall)
{
    wake->wall = MIN(wake->wall, wall);
}

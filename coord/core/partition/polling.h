/* Decides when resv polls the scheduler's state, and defers the messages that need a fresh poll. */
#pragma once

#include "runtime/peers.h"

/* Polls are numbered from 1 as they begin. */
struct poll_status {
    bool seen;       /* some poll has succeeded */
    bool has_failed; /* the last poll failed */
    uint64_t polls;
    uint64_t seen_poll; /* the number of the last poll that succeeded */
};

struct poll_status polling_status(const struct core *core);

/* Makes sure that a poll begins after this call. */
void polling_refresh(struct core *core);

/* Begins a poll if the last one ended that long ago, however slow polls are. */
void polling_refresh_after(struct core *core, int64_t pause_ms);

/* Makes messages wait for a poll that begins after this call, however slow polls are. */
void polling_invalidate(struct core *core);

/* `inventory` is NULL if the poll failed. Otherwise it is passed to `take` before the deferred
 * messages are resumed. */
void polling_on_result(struct core *core, const Inventory *inventory, const char *why,
                       void (*take)(struct core *core, const Inventory *inventory));

/* Returns why the scheduler cannot be relied on now, or "" if it can. */
char *polling_trouble(struct core *core);

/* Defers the message until a new poll has ended, and returns true. Returns false if the last poll
 * is recent enough. With `needs_jobs` it never is, since a job may have been submitted a moment
 * ago. */
bool polling_defer(struct core *core, const struct peer *from, const Message *message,
                   bool needs_jobs, handler_fn *resume);

/* The same for a message on which no change depends. If such messages keep coming, they wait for
 * their polls, or share slow ones, so that no user can keep the scheduler busy. */
bool polling_defer_rationed(struct core *core, const struct peer *from, const Message *message,
                            bool needs_jobs, handler_fn *resume);

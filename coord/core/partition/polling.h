/* When resv reads the scheduler's state, and the questions that wait for that. */
#pragma once

#include "runtime/peers.h"

/* Polls are numbered from 1 as they begin. */
struct poll_status {
    bool seen;       /* some poll has worked */
    bool has_failed; /* the last one did not */
    uint64_t polls;
    uint64_t seen_poll; /* the last that worked */
};

struct poll_status polling_status(const struct core *core);

/* Makes sure that a poll begins after this call. */
void polling_refresh(struct core *core);

/* `inventory` is NULL if the poll failed. Otherwise it goes to `take`, before the questions that
 * wait are answered. */
void polling_on_result(struct core *core, const Inventory *inventory, const char *why,
                       void (*take)(struct core *core, const Inventory *inventory));

/* Why the scheduler cannot be relied on just now; "" if it can. */
char *polling_trouble(struct core *core);

/* Defers the message until a new poll, and returns true; or returns false if the last will do. One
 * that `needs_jobs` must see a job that was submitted a moment ago, so no earlier poll does. */
bool polling_defer(struct core *core, const struct peer *from, const Message *message,
                   bool needs_jobs, handler_fn *resume);

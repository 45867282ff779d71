/* Decides when resv polls the scheduler's state, and how much of it. */
#pragma once

#include "partition/ration.h"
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

/* The same for a message that waits. The poll is charged to that ration. */
void polling_order(struct core *core, enum poll_scope scope, enum ration_kind ration);

/* Orders a full poll for when the readers' ration allows it. */
void polling_order_later(struct core *core);

/* Whether a full poll takes so long that several requests should share one. */
bool polling_is_slow(const struct core *core);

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

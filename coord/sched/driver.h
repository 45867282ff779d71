/* What resv needs from a scheduler: one look at everything, and one step at a time.
 *
 * A driver decides nothing. Where resv chooses names, it creates and finds a native by Native.name,
 * and reports that as its tag too unless the native is marked with one: the core knows which names
 * stand for which tags. Where the scheduler chooses, the driver knows natives by their tags and
 * keeps the scheduler's names in Native.name. Callbacks never come from within the call. */
#pragma once

#include <uv.h>

#include "sched/scheduler.h"

/* `inventory` is NULL if any part of the look failed: a part is never passed off as the whole. */
typedef void driver_polled_fn(void *context, const Inventory *inventory, const char *why);
/* `text` says why not or, from a scheduler that chooses them, gives the names with commas between.
 */
typedef void driver_done_fn(void *context, enum outcome outcome, const char *text);

/* `admission` is borrowed for the call. */
typedef void driver_admitted_fn(void *context, const Admission *admission);

/* A driver lives as long as the process. */
struct driver {
    /* Borrows the configuration until the next call of this. */
    void (*configure)(struct driver *driver, const struct scheduler_config *config);
    /* One at a time. `adopted` is a packed Inventory: its natives, and their jobs, are reported
     * under its tags. */
    void (*poll)(struct driver *driver, Bytes adopted, driver_polled_fn *done, void *context);
    /* These copy the operation. Both are NULL for a driver that makes no natives. */
    void (*native_op)(struct driver *driver, const NativeOp *op, driver_done_fn *done,
                      void *context);
    void (*node_op)(struct driver *driver, const NodeOp *op, driver_done_fn *done, void *context);
    /* Copies the access, which is not empty, and `booker`: the self-service user who pays, or "".
     * Called only after a poll that worked, on which it may rest for what changes seldom. NULL for
     * a driver that makes no natives. */
    void (*admit)(struct driver *driver, const Access *access, const char *booker,
                  driver_admitted_fn *done, void *context);

    /* Kills the commands that run. May be NULL. */
    void (*stop)(struct driver *driver);
};

struct driver *driver_create(uv_loop_t *loop, const struct scheduler_config *config);

/* The reasons with which resv takes a node out of service. A health drain's goes on with the cause.
 */
#define DRIVER_FENCE_REASON "resv fence: its instance is being destroyed"
#define DRIVER_HEALTH_REASON "resv health: "

/* Who has taken a node out of service, by the reason that it has. */
NodeGroup__Drain driver_drain_of(const char *reason);

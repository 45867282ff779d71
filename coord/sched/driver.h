/* What resv needs from a scheduler: a poll of its whole state, and operations on single
 * reservations or on nodes.
 *
 * A driver decides nothing. A native is the scheduler's own reservation, and its tag is resv's name
 * for it. Where resv chooses the names, the driver creates and finds a native by Native.name. It
 * reports that name as the tag too, unless the native carries a tag. Where the scheduler chooses
 * the names, the driver finds natives by tag, and reports the names in Native.name.
 *
 * No callback is made from within the call that takes it. */
#pragma once

#include <uv.h>

#include "sched/scheduler.h"

/* `inventory` is borrowed for the call. It is NULL if any part of the poll failed, and `why` then
 * says why. */
typedef void driver_polled_fn(void *context, const Inventory *inventory, const char *why);
/* After a failure, `text` says why. After a success in a scheduler that chooses names, it has those
 * names, with commas between. */
typedef void driver_done_fn(void *context, enum outcome outcome, const char *text);

/* `admission` is borrowed for the call. */
typedef void driver_admitted_fn(void *context, const Admission *admission);

/* `history` is borrowed for the call. It is NULL if it could not be read, and `why` then says why.
 */
typedef void driver_history_fn(void *context, const JobHistory *history, const char *why);

/* A driver lives as long as the process. */
struct driver {
    /* Borrows the configuration until the next call of this. */
    void (*configure)(struct driver *driver, const struct scheduler_config *config);
    /* Only one poll runs at a time. `adopted` is a packed Inventory of the natives that resv has
     * adopted. They and their jobs are reported under the tags that it gives. */
    void (*poll)(struct driver *driver, Bytes adopted, enum poll_scope scope,
                 driver_polled_fn *done, void *context);
    /* These copy the operation. Both are NULL for a driver that makes no natives. */
    void (*native_op)(struct driver *driver, const NativeOp *op, driver_done_fn *done,
                      void *context);
    void (*node_op)(struct driver *driver, const NodeOp *op, driver_done_fn *done, void *context);
    /* Asks whether the scheduler would take these users and accounts. It copies the access, which
     * is not empty, and `booker`: the self-service user who pays, or "". It is called only after a
     * poll that worked, and may use the settings which that poll read. NULL for a driver that makes
     * no natives. */
    void (*admit)(struct driver *driver, const Access *access, const char *booker,
                  driver_admitted_fn *done, void *context);

    /* Reads the jobs that have ended in reservations in the period of `question`, which it copies.
     * One call runs at a time, and only after a poll that worked. NULL for a driver that makes no
     * natives. */
    void (*job_history)(struct driver *driver, const JobHistory *question, driver_history_fn *done,
                        void *context);

    /* Kills the commands that run. May be NULL. */
    void (*stop)(struct driver *driver);
};

struct driver *driver_create(uv_loop_t *loop, const struct scheduler_config *config);

/* The reason to give the scheduler, in the arena; NULL if the operation is no drain. */
char *driver_drain_reason(struct arena *arena, const NodeOp *op);

/* These tell from a node's reason who has drained it. */
NodeGroup__Drain driver_drain_of(const char *reason);
NodeGroup__UpdateDrain driver_update_drain_of(const char *reason);

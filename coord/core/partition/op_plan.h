/* Plans the scheduler operations that turn an entry's present natives into the desired ones. */
#pragma once

#include "proto/stamp.h"
#include "runtime/entry.h"

struct planned_op {
    NativeOp *op;
    bool for_hold; /* it serves the held claims with `stamp`, and not a committed one */
    struct stamp stamp;
    bool is_needed_by_next; /* if it fails, the rest of the plan is skipped */
    bool is_optional;       /* its failure is not reported as a difference */
    bool rescues;           /* it helps a job that could otherwise never start */
    char *undoes;           /* the change by hand that it undoes, for the history; or NULL */
};

struct op_plan {
    struct planned_op *items;
    size_t count;
    bool is_partial; /* plan again after the next poll, even if nothing has changed */
    int64_t due_at;  /* the wall-clock time at which a poll is needed, or NEVER */
};

/* Which jobs of the last poll may be acted on. */
enum job_view {
    JOB_VIEW_NONE, /* none, since that poll is out of date */
    JOB_VIEW_QUEUED,
    JOB_VIEW_ALL, /* also those that need a rescue */
};

/* Removals come first, so that side natives free their nodes before the main native grows. Also
 * updates each claim's `applied`. The plan lives in `arena`. */
struct op_plan op_plan_make(struct core *core, struct arena *arena, struct entry *entry,
                            const Inventory *have, enum job_view job_view);

/* The steps from what the scheduler has of an entry to the natives that it calls for. */
#pragma once

#include "proto/stamp.h"
#include "runtime/entry.h"

struct planned_op {
    NativeOp *op;
    bool for_hold; /* it serves the held claims with this stamp; otherwise, what is committed */
    struct stamp stamp;
    bool is_needed_by_next; /* if it fails, the moves after it are not made */
    bool is_optional;       /* its failure is no difference from what resv says */
    bool rescues;           /* it is for a job that could never start as it is */
    char *undoes;           /* what someone else has changed, for the history; NULL if nothing */
};

struct op_plan {
    struct planned_op *items;
    size_t count;
    bool is_partial; /* there may be more after the next look, though nothing has changed */
    int64_t due_at;  /* by the wall clock: a look is needed then. NEVER if not */
};

/* Which of the last look's jobs may be acted on. */
enum job_view {
    JOB_VIEW_NONE, /* that look is outdated */
    JOB_VIEW_QUEUED,
    JOB_VIEW_ALL, /* those that need a rescue too */
};

/* Removals come first, so that side natives make way before they are folded in. Notes which claims
 * are applied. */
struct op_plan op_plan_make(struct core *core, struct arena *arena, struct entry *entry,
                            const Inventory *have, enum job_view job_view);

/* One operation in Slurm while it is under way: running its commands, and telling how they went. */
#pragma once

#include "sched/slurm/jobs.h"
#include "sched/slurm/slurm.h"

struct action;
typedef void action_fn(struct action *action);

struct action {
    struct slurm *slurm;
    struct arena *arena; /* has the action itself */
    const NativeOp *op;  /* NULL for an operation on nodes */
    const struct slurm_facts *facts;
    driver_done_fn *done;
    void *context;

    /* Of the last script or sweep. `why` has Slurm's own words. */
    enum outcome outcome;
    const char *why;

    struct slurm_change change;     /* for CREATE and UPDATE */
    struct slurm_sweeping sweeping; /* what the last sweep left to do */
    int clearings;                  /* for REMOVE */

    uv_work_t work;
    struct slurm_script script; /* from that work */
    struct sweeper *sweeper;    /* action.c's own */
};

/* Calls the operation's callback, and frees the action. */
void action_finish(struct action *action, enum outcome outcome, const char *why);

/* As action_finish, with the outcome that the action has. */
void action_end(struct action *action);

/* These set the outcome and call `then`, which is never from within the call. */

/* The script must not be empty. */
void action_run(struct action *action, struct slurm_script script, action_fn *then);
void action_run_one(struct action *action, struct words line, action_fn *then);

/* Lists the jobs and acts on them, until none is left or Slurm has refused several times. With
 * `only_lists` it lists them once, and acts on none. */
void action_sweep(struct action *action, struct slurm_sweep sweep, bool only_lists,
                  action_fn *then);

/* CREATE and UPDATE. */
void action_change(struct action *action);

/* The commands that make or change a reservation or nodes in Slurm. Pure, but host lists can be
 * long, so keep it off the loop. */
#pragma once

#include "sched/slurm/facts.h"

/* Linux takes no argument of 128 KiB. */
#define SLURM_ARGUMENT_BYTES_MAX 120000

/* Commands to run in order. Each begins with the program's name. */
struct slurm_script {
    struct words *lines;
    size_t count;
    bool goes_on; /* after a command that fails */
    /* Puts back what the first command did, if one of the next `undo_span` fails. */
    struct words undo;
    size_t undo_span;
};

/* An operation that creates or updates, with its access as Slurm has it and as it is to get it. */
struct slurm_change {
    const struct slurm_facts *facts;
    const NativeOp *op;
    const char *site;
    int64_t now;
    const Access *has, *gets;
    /* Of the jobs inside, where Slurm lets no update shut one out. "" stands for none. */
    struct words job_accounts;
};

/* It is empty if Slurm has all that already. */
struct slurm_script slurm_script_change(struct arena *arena, const struct slurm_change *change);

/* For EVICT_JOBS. */
struct slurm_script slurm_script_evict(struct arena *arena, const NativeOp *op);

/* For an operation on nodes. */
struct slurm_script slurm_script_nodes(struct arena *arena, const NodeOp *op);

/* Whether the update has to pass through a state with neither users nor groups. */
bool slurm_needs_empty_lists(struct arena *arena, const Access *has, const Access *gets);

/* The words of a command, which end with NULL. They are borrowed. */
__attribute__((sentinel)) struct words slurm_line(struct arena *arena, const char *program, ...);

/* The Slurm driver, through scontrol, squeue, scancel and sacctmgr. */
#pragma once

#include "sched/commands.h"
#include "sched/slurm/access.h"

struct driver *slurm_create(uv_loop_t *loop);
void slurm_check_rights(struct rights_check *check);

/* A Slurm command, in the arena. Spaces separate the arguments, of which more may be added. */
struct command slurm_command(struct arena *arena, const struct scheduler_config *config,
                             const char *program, const char *arguments);

/* The rest is shared by the driver's own files. */

/* What one poll found. Steps and admissions that began after it keep it alive. */
struct shared_facts {
    struct slurm_facts facts;
    struct arena *arena;
    size_t holders;
};

struct slurm {
    struct commands commands;
    struct shared_facts *known;
    bool answers; /* at the last look */
};

/* The facts start empty, and have one holder: the caller. */
struct shared_facts *slurm_facts_create(void);
void slurm_facts_release(void *shared);

/* Those of the last poll that worked, for as long as the arena lives. Destroy it on the loop. */
const struct slurm_facts *slurm_facts_borrow(struct slurm *slurm, struct arena *arena);

void slurm_poll(struct driver *driver, Bytes adopted, driver_polled_fn *done, void *context);
void slurm_native_op(struct driver *driver, const NativeOp *op, driver_done_fn *done,
                     void *context);
void slurm_node_op(struct driver *driver, const NodeOp *op, driver_done_fn *done, void *context);
void slurm_admit(struct driver *driver, const Access *access, const char *booker,
                 driver_admitted_fn *done, void *context);

/* As slurm_admit, for a step: it leaves out the queues and the daemon's rights. The arena is the
 * errand's until `done`, and then has the verdict. */
typedef void slurm_spelled_fn(void *context, struct slurm_verdict verdict);
void slurm_spell(struct slurm *slurm, struct arena *arena, const Access *access,
                 slurm_spelled_fn *done, void *context);

/* The comment that marks a native as a site's, before its tag. */
#define SLURM_MARK "resv:"

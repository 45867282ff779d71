/* The Slurm driver, through scontrol, squeue, sinfo, scancel, sacct and sacctmgr. */
#pragma once

#include "sched/commands.h"
#include "sched/slurm/access.h"

struct driver *slurm_create(uv_loop_t *loop);
void slurm_check_rights(struct rights_check *check);

/* A Slurm command, in the arena. Spaces separate the arguments, of which more may be added. */
struct command slurm_command(struct arena *arena, const struct scheduler_config *config,
                             const char *program, const char *arguments);

/* The rest is shared by the driver's own files. */

/* What one poll found. The operations and admissions that began after it keep it alive. */
struct shared_facts {
    struct slurm_facts facts;
    struct arena *arena;
    size_t holders;
};

struct slurm {
    struct commands commands;
    struct shared_facts *known;
    bool answers; /* the controller did so at the last poll */
    bool is_large;
    uint64_t health_hash; /* of what a large cluster's last check for changes printed */
    char *jobs;           /* what squeue last printed in a small cluster, on the heap; or NULL */
    uint64_t load_hash;   /* of what was allocated on the nodes just before that */
};

/* The facts start empty, and have one holder: the caller. */
struct shared_facts *slurm_facts_create(void);
void slurm_facts_release(void *shared);

/* Those of the last poll that worked, for as long as the arena lives. Destroy it on the loop. */
const struct slurm_facts *slurm_facts_borrow(struct slurm *slurm, struct arena *arena);

void slurm_poll(struct driver *driver, Bytes adopted, enum poll_scope scope, driver_polled_fn *done,
                void *context);
void slurm_native_op(struct driver *driver, const NativeOp *op, driver_done_fn *done,
                     void *context);
void slurm_node_op(struct driver *driver, const NodeOp *op, driver_done_fn *done, void *context);
void slurm_admit(struct driver *driver, const Access *access, const char *booker,
                 driver_admitted_fn *done, void *context);
void slurm_job_history(struct driver *driver, const JobHistory *question, driver_history_fn *done,
                       void *context);

/* Translates an access list for an operation. Unlike slurm_admit, it checks neither the queues nor
 * the daemon's rights. The caller must not use the arena until `done`, and the verdict lives in it.
 */
typedef void slurm_translated_fn(void *context, struct slurm_verdict verdict);
void slurm_translate_access(struct slurm *slurm, struct arena *arena, const Access *access,
                            slurm_translated_fn *done, void *context);

/* A native's comment is this, the site's name, a colon and the tag. */
#define SLURM_MARK "resv:"

/* The Slurm driver, through scontrol, squeue and scancel. */
#pragma once

#include "process/process.h"
#include "sched/driver.h"

struct driver *slurm_create(uv_loop_t *loop);

/* ClusterName in that file; "" if it cannot be read. */
char *slurm_cluster_name(struct arena *arena, const char *conf);

/* The rest is shared by the driver's own files. */
struct slurm {
    struct driver driver;
    uv_loop_t *loop;
    const struct scheduler_config *config;
    struct pool *readers, *writers; /* apart, so that a queue of steps does not delay a look */
    char *user;                     /* the daemon's: a native that is closed admits only this one */
    struct spelling *spellings;
};

/* A Slurm command with no arguments yet, in the arena. */
struct command slurm_command(struct arena *arena, const struct slurm *slurm, const char *program);

void slurm_poll(struct driver *driver, driver_polled_fn *done, void *context);
void slurm_step(struct driver *driver, const Step *step, driver_stepped_fn *done, void *context);

/* Slurm takes users or groups but not both, so a mix is spelled out as users. The driver remembers
 * what such a list stands for, and reports that for as long as Slurm shows the list. */
void slurm_remember_spelling(struct slurm *slurm, const char *tag, const Access *spelled,
                             const Access *meant);
void slurm_apply_spellings(struct arena *arena, struct slurm *slurm, Inventory *inventory);

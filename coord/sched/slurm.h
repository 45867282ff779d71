/* The Slurm driver, through scontrol, squeue and scancel. */
#pragma once

#include "sched/commands.h"

struct driver *slurm_create(uv_loop_t *loop);

/* ClusterName in that file; "" if it cannot be read. */
char *slurm_cluster_name(struct arena *arena, const char *conf);

/* The rest is shared by the driver's own files. */

/* A Slurm command with no arguments yet, in the arena. */
struct command slurm_command(struct arena *arena, const struct commands *slurm,
                             const char *program);

void slurm_poll(struct driver *driver, Bytes adopted, driver_polled_fn *done, void *context);
void slurm_step(struct driver *driver, const Step *step, driver_stepped_fn *done, void *context);

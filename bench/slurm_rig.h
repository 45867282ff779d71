/* Real Slurm clusters, which scripts/slurm-rig starts. They are stopped at the latest when the
 * benchmark exits. */
#pragma once

#include "bench/figures.h"

/* Returns the slurm.conf of each. Each has two nodes, and `ghosts` more in the queue "ghost". */
char **slurm_rig_start(struct bench *bench, size_t clusters, size_t ghosts);
void slurm_rig_stop_all(void);

/* Runs one of Slurm's commands to its end. Spaces separate its words. Exits if it fails. */
void slurm_rig_run(struct arena *arena, const char *conf, const char *line);

/* Fills the queue of a cluster that has had no job yet, with jobs that are held. */
void slurm_rig_queue_jobs(struct arena *arena, const char *conf, size_t count);

pid_t slurm_rig_controller(struct arena *arena, const char *conf);

/* Each trial starts what it needs, adds its figures and marks, and stops it all again. */
#pragma once

#include "bench/figures.h"

#define TRIAL_NODES 16 /* nodes per peer, unless the trial varies that */

/* The promise of bounded work. */
#define TRIAL_MEMORY_BYTES ((size_t)1 << 30)
#define TRIAL_STALL_MS_MAX 100

/* speed.c */
void trial_latency(struct bench *bench);
void trial_throughput(struct bench *bench);
void trial_size(struct bench *bench);
void trial_peers(struct bench *bench);

/* growth.c */
void trial_stored(struct bench *bench);
void trial_earliest(struct bench *bench);
void trial_churn(struct bench *bench);
void trial_idle(struct bench *bench);

/* reads.c */
void trial_reads(struct bench *bench);
void trial_viewers(struct bench *bench);

/* slurm.c */
void trial_slurm(struct bench *bench);
void trial_large_slurm(struct bench *bench);

void trial_bounds(struct bench *bench);
void trial_maintenance(struct bench *bench);
void trial_failover(struct bench *bench);
void trial_replay(struct bench *bench);

/* A work whose subject is a site: books `size` nodes at its first peer. */
void trial_create(struct work *work, struct arena *scratch);

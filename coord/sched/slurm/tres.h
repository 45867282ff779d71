/* What Slurm prints about CPUs, GPUs and licences, which it calls trackable resources. Pure. */
#pragma once

#include "plan/amount.h"

/* The CPUs and GPUs of a list such as "cpu=8,mem=4G,gres/gpu=2", with the GPUs divided among that
 * many nodes and rounded up. */
struct amount slurm_read_tres(struct arena *arena, const char *list, uint32_t nodes);

/* A job's or a reservation's, as in plan/counts.h. Alternatives all count. */
char *slurm_read_license_list(struct arena *arena, const char *list);

/* scontrol -o show licenses */
char *slurm_read_licenses(struct arena *arena, const char *text);

/* Adds the size of the largest pool in `scontrol show burstbuffer`. */
char *slurm_add_burst_buffer(struct arena *arena, const char *licenses, const char *text);

/* The CPUs that are allocated on each node. It lives in the arena. */
struct slurm_allocations;

/* scontrol -o show nodes. It leaves the text whole. */
struct slurm_allocations *slurm_read_allocations(struct arena *arena, const char *text);

/* squeue gives only a job's total, which is first divided evenly. This raises the amount of a job
 * on several nodes by what any of its nodes has allocated beyond that. */
void slurm_raise_uneven_jobs(struct arena *arena, struct slurm_allocations *allocations,
                             Inventory *inventory);

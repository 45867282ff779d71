/* Whether a job could ever run on a shard's nodes. Slurm cannot tell, since it takes almost any job
 * for a reservation that has not begun. What is not known here counts as fitting. */
#pragma once

#include "base/text.h"
#include "proto/pb.h"

/* Of a job, or of one component of a heterogeneous job. Zero and NULL ask for nothing. */
struct job_needs {
    uint32_t nodes, max_nodes;
    uint64_t tasks, tasks_per_node, cpus_per_task, cpus_per_node;
    uint64_t gpus, gpus_per_node, gpus_per_task;
    uint64_t memory_mb, memory_per_cpu_mb;
    int64_t time;
    char *hosts, *excluded; /* host lists */
    char *features;         /* as for sbatch --constraint */
    char *queues;           /* with commas between */
    bool overcommits;       /* tasks may share a CPU */
    bool has_qos;           /* which may lift the limits of a queue */
};

/* Why the job cannot run on these nodes, or NULL if it can. `report` and `queue` may be NULL if
 * they are not known. */
char *needs_unmet(struct arena *arena, const struct job_needs *needs, struct words nodes,
                  const JobReport *report, const char *queue);

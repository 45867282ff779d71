/* A job's way into a Slurm reservation. It is submitted with a begin time that keeps it from
 * starting, and released once Slurm has said that it is inside. */
#pragma once

#include "cli/submit/batch.h"
#include "cli/submit/child.h"

struct slurm_job {
    struct child_run sbatch;
    const char *cluster; /* that sbatch named; NULL if it named none */
    bool is_remote;      /* a user on this host would need --clusters for it */
    bool is_astray;      /* that cluster is not the target's */
    int64_t longest;     /* it can run before its reservation ends */
    int64_t gap;         /* from that end to the next reservation of its nodes; INT64_MAX if none */
    struct words limits; /* updates that it needs before it starts */
};

/* Joins each option that resv does not know with its value, if the survey's sbatch says that it has
 * one, and copies a script that can be read only once. It changes cli->passed_on. */
void slurm_job_prepare_arguments(struct cli *cli, const JobReport *report);

/* Once for all shards, since it may be a pipe. */
void slurm_job_read_export_file(struct cli *cli, struct job_wishes *wishes);

/* The clusters of the survey's federation, its own first. None if it is in no federation. */
struct words slurm_job_federation(struct cli *cli, const JobReport *report);

/* Runs sbatch. If that gives a job, sets target->job and returns while sbatch may still run.
 * Otherwise returns how it ended. `script` is for its standard input, and may be NULL. */
struct ending slurm_job_submit(struct cli *cli, struct routes routes, struct target *target,
                               struct job_order order, const char *script, struct slurm_job *job);

/* Each of these returns what went wrong, or NULL. */
char *slurm_job_confirm(struct cli *cli, const struct job_order *order, struct slurm_job *job);
char *slurm_job_release(struct cli *cli, const struct job_order *order,
                        const struct slurm_job *job);
char *slurm_job_cancel(struct cli *cli, const struct target *target, const struct slurm_job *job);

/* Submitting to Slurm. A job is sent with a begin time that keeps it from starting, and is released
 * once Slurm has said that it is inside the reservation. The calls that fill `struct batch` are
 * described there. */
#pragma once

#include "cli/submit/batch.h"
#include "cli/submit/child.h"
#include "cli/submit/slurm/sbatch_options.h"

struct sbatch_request {
    struct job_request common;
    struct sbatch_options typed; /* on the command line */
    struct sbatch_options all;   /* also in the script and the environment; the last one wins */
    char *name;
    bool has_time_limit;
    struct text export_file; /* its bytes; it has no arena until they are read */
};

static inline const struct sbatch_request *request_of(const struct submission *submission)
{
    return (const struct sbatch_request *)submission->request;
}

/* A submission's state. */
struct slurm_job {
    struct child_run sbatch;
    const char *cluster; /* that sbatch named; NULL if it named none */
    bool is_remote;      /* a user on this host would need --clusters for it */
    bool is_misplaced;   /* that cluster is not the target's */
    int64_t deadline;    /* 0 for none */
    int64_t longest;     /* the seconds that it can run before its reservation ends */
    int64_t gap;         /* from that end to the next reservation of its nodes; INT64_MAX if none */
    struct words limits; /* commands that lower its time limit, to run before it starts */
};

/* sbatch_request.c: what the user asks for. */
void sbatch_prepare_arguments(struct cli *cli, const JobReport *report);
struct job_request *sbatch_read_request(struct arena *arena, struct words arguments,
                                        const char *script);

/* sbatch_command.c: adds sbatch's arguments. `cluster` may be NULL. */
void sbatch_compose(struct cli *cli, const struct submission *submission, const char *cluster,
                    struct command *command);

/* time_limit.c: sets the job's `longest` and `gap`, and returns its deadline, or 0. */
int64_t slurm_plan_time(struct cli *cli, struct routes routes, const struct submission *submission,
                        struct slurm_job *job);

/* Adds to the job's `limits`, or warns, if the limit that Slurm has given the job or component `id`
 * is too long. */
void slurm_check_time(struct cli *cli, const struct submission *submission, struct slurm_job *job,
                      const char *id, int64_t limit);

/* part.c */
struct whole_job slurm_read_whole(struct cli *cli, const struct job_request *common);
struct words slurm_part_options(struct arena *arena, const struct part *part);
void slurm_describe_part(struct cli *cli, const struct part *part, struct run_job *job);

/* dependency.c */
char *slurm_follow_dependency(struct cli *cli, const struct job_request *common,
                              struct routes *routes);

/* query.c: runs one of Slurm's commands for the report's cluster. Spaces separate the words of
 * `line`. `last` is one more word that may be any text, or NULL. Times come out in seconds. */
struct process_result slurm_ask(struct cli *cli, const JobReport *report, const char *line,
                                const char *last);

/* The command that slurm_ask runs. */
struct command slurm_user_command(struct cli *cli, const JobReport *report, const char *line);

/* The clusters of the report's federation, its own first. None if it is in no federation. */
struct words slurm_job_federation(struct cli *cli, const JobReport *report);

/* One job for one target, in the steps that Slurm and PBS have in common. */
#pragma once

#include "cli/submit/slurm_job.h"

struct submission {
    struct target *target;
    struct job_order order;
    const char *script;   /* for standard input; NULL if the arguments have it */
    struct ending ending; /* of sbatch or qsub. If it failed, the summary has its words */
    struct slurm_job slurm;
};

/* Sets `ending`, and the target's job if one was made. A job in Slurm cannot start until it is
 * released; nor can one in PBS if the order says `held`. */
void submission_send(struct cli *cli, struct routes routes, struct submission *submission);

/* These need a job, and return what went wrong, or NULL. */
char *submission_confirm(struct cli *cli, struct submission *submission);
char *submission_release(struct cli *cli, const struct submission *submission);
char *submission_cancel(struct cli *cli, const struct submission *submission);

/* Its id, in the form that the user has asked sbatch for. */
void submission_print(struct cli *cli, const struct submission *submission);

/* Waits for sbatch, which with --wait ends with the job, and sets `ending` again. */
void submission_finish(struct cli *cli, struct submission *submission);

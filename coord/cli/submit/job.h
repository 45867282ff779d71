/* The job that the user has given to submit, before its scheduler is known. */
#pragma once

#include "cli/submit/batch.h"

/* The same arguments and script, as each scheduler would read them. */
struct job {
    struct job_request *requests[BATCH_COUNT];
    const char *script; /* from standard input; NULL if the arguments have it */
};

/* Reads the arguments after "--", and the script that they name or that is piped in. */
struct job job_read(struct cli *cli, struct routes routes);

/* The job as that target's scheduler reads it. Never NULL. */
struct job_request *job_request_at(const struct job *job, const struct target *target);

/* Where the shards have different schedulers, keeps the targets of the one that the job's
 * arguments, or with `by_directives` its script, are written for. */
struct routes job_keep_suitable(struct cli *cli, struct routes routes, const struct job *job,
                                bool by_directives);

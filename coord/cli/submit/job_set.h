/* Submitting jobs so that all of them may start, or none is left. On failure, these calls cancel
 * the jobs and end the command. */
#pragma once

#include "cli/submit/job.h"

static inline const struct batch *batch_for(const struct submission *submission)
{
    return batch_of(submission->target->report);
}

/* Ends the command unless the job can be sent to that target. `job` may be NULL. */
void job_set_check_target(struct cli *cli, const struct job *job, const struct target *target);

/* Ends the command if the job's arguments are for only one of the targets' schedulers. */
void job_set_check_schedulers(struct cli *cli, struct routes routes, const struct job *job);

/* While they are deferred, signals to end the command are only noted. Between its submission and
 * its release, a job must not be left behind. */
void job_set_defer_interrupts(bool defers);
bool job_set_is_interrupted(void);

/* Sends each one, which must be `held`. It defers interrupts until the release. */
void job_set_send(struct cli *cli, struct routes routes, struct submission *submissions,
                  size_t count);

/* Gives up, because of that target. */
_Noreturn void job_set_cancel(struct cli *cli, const struct submission *submissions, size_t count,
                              const struct target *failed, const char *why);

/* Lets the jobs start, if all of them are inside the reservation. */
void job_set_release(struct cli *cli, struct submission *submissions, size_t count);

/* Waits for the command that has submitted the job. */
void job_set_finish(struct cli *cli, struct submission *submission);

/* Prints each job that was released, and finishes it. */
void job_set_print(struct cli *cli, struct submission *submissions, size_t count);

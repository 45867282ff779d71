/* Submitting to PBS, where a reservation is a queue. The calls that fill `struct batch` are
 * described there. */
#pragma once

#include "cli/submit/batch.h"
#include "cli/submit/pbs/qsub_options.h"
#include "sched/pbs/rows.h"

struct qsub_request {
    struct job_request common;
    size_t option_count;               /* of the arguments: those before the script */
    char *exports, *wrap, *dependency; /* NULL if they are not given */
    bool is_held, is_interactive, is_parsable, is_quiet;
    bool blocks; /* qsub ends with the job */
    bool is_array, is_named;
    char *select; /* NULL if it is not given */
};

static inline const struct qsub_request *request_of(const struct submission *submission)
{
    return (const struct qsub_request *)submission->request;
}

/* qsub_request.c: what the user asks for. */
struct job_request *qsub_read_request(struct arena *arena, struct words arguments,
                                      const char *script);

/* qsub_command.c: adds qsub's arguments. `remote` is as from batch_command. */
void qsub_compose(struct cli *cli, const struct submission *submission, const char *remote,
                  struct command *command);

/* convert.c */
void pbs_convert_jobs(struct cli *cli, Create *create);

/* part.c */
struct whole_job pbs_read_whole(struct cli *cli, const struct job_request *common);
struct words pbs_part_options(struct arena *arena, const struct part *part);
void pbs_describe_part(struct cli *cli, const struct part *part, struct run_job *job);

/* dependency.c */
char *pbs_follow_dependency(struct cli *cli, const struct job_request *common,
                            struct routes *routes);

/* query.c: asks qstat. The row has no name if there is no such job. Returns why PBS could not be
 * asked, or NULL. */
char *pbs_ask_about_job(struct cli *cli, const struct target *target, const char *id, bool is_over,
                        struct pbs_row *row);

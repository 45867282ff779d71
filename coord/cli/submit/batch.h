/* A batch scheduler as a user meets it: the commands for jobs, which this process runs as the user.
 * Each scheduler in sched/table.h defines its `struct batch` in a folder below this one. */
#pragma once

#include "cli/submit/route.h"
#include "process/process.h"

/* What a user's arguments and script ask for, as one scheduler reads them. It is the first member
 * of that scheduler's own, fuller struct. */
struct job_request {
    struct job_needs *needs; /* one for each component */
    size_t component_count;
    bool has_script;   /* the arguments name one, or need none */
    bool is_addressed; /* the arguments have options that are meant for this scheduler */
    bool has_directives;
    bool makes_no_job;     /* the command only prints something */
    const char *forbidden; /* an option that would send the job elsewhere, or NULL */
};

/* One job on its way to one target. */
struct submission {
    struct target *target;
    const struct job_request *request;
    const char *script;     /* for standard input; NULL if the arguments have it */
    uint32_t nodes;         /* 0 leaves it to the request */
    struct words variables; /* NAME=VALUE, for the job */
    bool held;              /* it must not start until it is released */
    const char *dependency; /* replaces the user's; may be NULL */
    struct words arguments; /* replace the user's, if there are any */
    int64_t default_limit;  /* seconds, for a job that names no time limit; 0 leaves that open */

    struct process_result
        result;  /* of the command that submits. If that failed, the summary says why */
    void *state; /* the scheduler's own */
};

/* For one job over all shards: see parts.h. */
struct whole_job;
struct part;
struct run_job;

/* The calls, in the order in which submit makes them. Any of them may end the command with an
 * error. */
struct batch {
    const struct scheduler *scheduler;
    const char *submit_program;
    /* Variables that would send its commands to another server. The list ends with NULL. */
    const char *const *server_variables;
    bool always_holds; /* every job must be released, even one that was not sent `held` */

    /* May change cli->passed_on, if a target has this scheduler. May be NULL. */
    void (*prepare_arguments)(struct cli *cli, const JobReport *report);
    /* Reads the script that the arguments name, or else `script`, which may be NULL. */
    struct job_request *(*read)(struct arena *arena, struct words arguments, const char *script);
    /* Acts on options that concern resv itself. `may_get_job` is false if the job is bound for
     * another scheduler. May be NULL. */
    void (*apply_options)(struct cli *cli, const struct job_request *request, bool may_get_job);
    /* A job's id means something only to its own server. This keeps the targets where the job can
     * wait for those that it depends on. It returns the dependency to submit, or NULL if the user's
     * will do. */
    char *(*follow_dependency)(struct cli *cli, const struct job_request *request,
                               struct routes *routes);
    /* With --each, for every target: the job must be one that can be held and then released. */
    void (*prepare_each)(struct cli *cli, struct job_request *request);
    /* Sets the result, and the target's job if one was made. The command may still be running. */
    void (*send)(struct cli *cli, struct routes routes, struct submission *submission);

    /* These three need a job, and return what went wrong, or NULL. */
    char *(*confirm)(struct cli *cli, struct submission *submission); /* that it is inside */
    char *(*release)(struct cli *cli, const struct submission *submission);
    char *(*cancel)(struct cli *cli, const struct submission *submission);

    /* Prints what the user expects of the scheduler's command, as a rule the job's id. */
    void (*print)(struct cli *cli, const struct submission *submission);
    /* Waits for a command that is still running, and sets the result again. May be NULL. */
    void (*finish)(struct cli *cli, struct submission *submission);

    /* These three serve one job over all shards. */

    /* Splits the user's arguments. It refuses those that such a job cannot have. */
    struct whole_job (*read_whole)(struct cli *cli, const struct job_request *request);
    /* The options that submit the part, with a script on standard input. */
    struct words (*part_options)(struct arena *arena, const struct part *part);
    /* Sets the lines of shell that drive the part's job. */
    void (*describe_part)(struct cli *cli, const struct part *part, struct run_job *job);

    /* Does what only the user can do before the nodes of running jobs are booked. It may change the
     * request. May be NULL. */
    void (*prepare_job_booking)(struct cli *cli, Create *create);
};

#define DECLARE_BATCH(name, type, unused) extern const struct batch BATCH_##name;
BATCH_SCHEDULERS(DECLARE_BATCH, NULL)

#define BATCH_INDEX(name, type, unused) BATCH_INDEX_##name,
enum {
    BATCH_SCHEDULERS(BATCH_INDEX, NULL) BATCH_COUNT
};

extern const struct batch *const BATCHES[BATCH_COUNT];

/* NULL if there is no report, or its scheduler runs no jobs. */
const struct batch *batch_of(const JobReport *report);

/* Its place in BATCHES. */
size_t batch_index(const struct batch *batch);

/* That program, set up to reach the report's scheduler. If no configuration file on this host names
 * the server, *remote is its name, and otherwise NULL. */
struct command batch_command(struct cli *cli, const JobReport *report, const char *program,
                             const char **remote);

/* Calls each scheduler's prepare_job_booking. */
void batch_prepare_job_booking(struct cli *cli, Create *create);

/* Keeps the result of the command that submits, and passes its warnings on to the user. */
void submission_set_result(struct cli *cli, struct submission *submission,
                           struct process_result result);

/* Prints which job was made, and where. */
void submission_announce(struct cli *cli, const struct submission *submission);

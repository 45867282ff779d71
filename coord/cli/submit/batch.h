/* A scheduler as a user meets it: its commands for jobs, run by this process as the user. */
#pragma once

#include "cli/submit/route.h"
#include "cli/submit/sbatch_options.h"
#include "process/process.h"

/* What a user's arguments, and the directives in their script, ask for. */
struct job_wishes {
    uint32_t nodes; /* at least; 0 if they do not say */
    char *hosts;    /* NULL if they do not say */
    char *exports;  /* likewise */
    char *wrap;     /* likewise */
    bool has_script;
    bool is_addressed; /* the arguments are in this scheduler's words, and in no other's */
    bool has_directives;
    size_t option_count;   /* of the arguments: those before the script */
    const char *forbidden; /* an option that would send the job elsewhere, or NULL */
    /* For PBS, `all` has a few of qsub's options under sbatch's names, and `needs` is one. */
    struct sbatch_options typed; /* on the command line */
    struct sbatch_options all;   /* also in the script and the environment; the last one wins */
    struct job_needs *needs;     /* one for each component */
    char *name;
    bool has_time_limit;
    bool makes_no_job;       /* sbatch only prints something */
    struct text export_file; /* its bytes, once they have been read */
};

struct job_order {
    const struct target *target;
    const struct job_wishes *wishes;
    uint32_t nodes;         /* 0: as the user says */
    struct words variables; /* NAME=VALUE, for the job */
    bool held;              /* it must not start until it is released */
    const char *dependency; /* in place of the user's; may be NULL */
    int64_t deadline;       /* for Slurm only; 0 for none */
};

struct batch {
    const char *type, *conf_variable;
    const char *submit, *cancel, *release;
    /* Reads the script if the arguments name one; otherwise `script`, which may be NULL. */
    struct job_wishes (*read)(struct arena *arena, struct words arguments, const char *script);
    /* Adds the arguments. `remote` names the server if no file on this host does, and is else NULL.
     */
    void (*compose)(struct cli *cli, const struct job_order *order, const char *remote,
                    struct command *command);
};

extern const struct batch BATCH_SLURM, BATCH_PBS;

/* NULL for a scheduler that runs no jobs. */
const struct batch *batch_of(const JobReport *report);

/* That program, set up to reach the survey's scheduler. */
struct command batch_command(struct cli *cli, const JobReport *report, const char *program,
                             const char **remote);

/* Runs one of Slurm's commands, given as words with spaces between, for the survey's cluster.
 * Times come out in seconds. `last` is one more word that may be any text, or NULL. */
struct ending batch_ask_slurm(struct cli *cli, const JobReport *report, const char *line,
                              const char *last);

/* The lines of the script's head that start with the prefix, each split into words. */
struct words *batch_directives(struct arena *arena, const char *script, const char *prefix,
                               size_t *count);

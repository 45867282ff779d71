/* sbatch's command line and #SBATCH lines, split as sbatch splits them. Results live in the arena.
 */
#pragma once

#include "base/text.h"

struct sbatch_option {
    const char *name;   /* the long name in full; as it was typed if resv does not know it */
    char *value;        /* "" if it has none */
    struct words words; /* that say the same to sbatch */
    size_t component;   /* of a heterogeneous job; else 0 */
    bool is_unsure;     /* unknown, and the word after it may or may not be its value */
};

struct sbatch_options {
    struct sbatch_option *items;
    size_t count;
    size_t component_count; /* at least 1 */
    size_t word_count;      /* of the words, those before the script */
};

/* An unsure option is read as one that has no value. */
struct sbatch_options sbatch_parse_arguments(struct arena *arena, struct words arguments);

/* The same for "sbatch", "salloc" or "srun", whose options end where the command begins. */
struct sbatch_options sbatch_parse_arguments_of(struct arena *arena, const char *program,
                                                struct words arguments);

/* `script` may be NULL. */
struct sbatch_options sbatch_parse_directives(struct arena *arena, const char *script);

/* What the variables of this process say. The prefix is SBATCH, SALLOC, or for srun SLURM. */
struct sbatch_options sbatch_parse_environment(struct arena *arena, const char *prefix);

/* The last value of that option in any component; NULL if it is not there. */
char *sbatch_value(struct sbatch_options options, const char *name);

/* Seconds, of a time limit in any of Slurm's forms. INT64_MAX if it sets none. */
int64_t sbatch_time_limit(const char *text);

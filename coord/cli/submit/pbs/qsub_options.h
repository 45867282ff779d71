/* qsub's command line and #PBS lines, split as qsub splits them. Results live in the arena. */
#pragma once

#include "base/text.h"

/* The letters of the two options of sbatch's that resv offers for qsub too. */
#define QSUB_WRAP '\1'
#define QSUB_PARSABLE '\2'

struct qsub_option {
    char letter;
    char *value;   /* "" if it has none */
    bool is_apart; /* the value was a word of its own */
};

struct qsub_options {
    struct qsub_option *items;
    size_t count;
    size_t word_count; /* of the words, those before the script or "--" */
};

/* A letter that resv does not know is read as one that has a value. */
struct qsub_options qsub_parse_arguments(struct arena *arena, struct words arguments);

/* `script` may be NULL. With an empty prefix there are none. */
struct qsub_options qsub_parse_directives(struct arena *arena, const char *script,
                                          const char *prefix);

/* The last value of that option; NULL if it is not there. */
char *qsub_value(struct qsub_options options, char letter);

/* The last value of NAME=VALUE in the lists of -l or -W; NULL if it is not there. */
char *qsub_setting(struct arena *arena, struct qsub_options options, char letter, const char *name);

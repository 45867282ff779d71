/* One run of resv: its arguments, and how it prints and fails. All memory lasts until it exits. */
#pragma once

#include "base/moment.h"
#include "cli/flags.h"
#include "client/client.h"
#include "config/config.h"
#include "view/json.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_REFUSED = 1,
    EXIT_BAD_INPUT = 2,
    EXIT_UNKNOWN = 3,
};

struct cli {
    struct arena *arena;
    struct arena *lasting; /* keeps the arguments, if a command that loops empties `arena` */
    const struct verb *verb;
    struct words flags[FLAG_COUNT]; /* each use; "" for a flag with no argument */
    struct words arguments;
    struct words passed_on; /* those after "--", or all of a command in a scheduler's syntax */
    char **link; /* the command line, if resv was run through a link such as scontrol; else NULL */
    bool is_quiet; /* it gives no warnings */
    bool json;
    int64_t now;
    struct config *config; /* NULL until cli_config */
    struct client client;  /* empty until cli_client */
};

struct flag_use {
    enum flag flag;
    const char *help;     /* what it does in this command; NULL ends a list */
    const char *argument; /* NULL unless its values differ in this command */
};

struct verb {
    const char *name, *summary, *usage;
    int least_arguments, most_arguments;
    bool takes_foreign_words; /* those of a Slurm or PBS command, which it parses itself */
    void (*run)(struct cli *cli);
    const char *examples, *details;
    const struct flag_use *flags; /* beside those of every command; may be NULL */
};

__attribute__((format(printf, 4, 5))) _Noreturn void
cli_fail(struct cli *cli, enum exit_status status, const char *code, const char *format, ...);

/* The same for a failure from the client library, or for a reply with the jobs that it lists. */
_Noreturn void cli_fail_with(struct cli *cli, Failure *failure);
_Noreturn void cli_fail_as(struct cli *cli, const Reply *reply);

#define cli_bad_input(cli, ...) cli_fail(cli, EXIT_BAD_INPUT, "bad_input", __VA_ARGS__)

/* To standard error. Control characters in it are made harmless, as they are in all output. */
__attribute__((format(printf, 2, 3))) void cli_warn(struct cli *cli, const char *format, ...);
__attribute__((format(printf, 2, 3))) void cli_print(struct cli *cli, const char *format, ...);

/* Frees the object. */
void cli_print_json(struct cli *cli, json_object *json);

/* As it is, or with --json as the one field of an object. */
void cli_print_document(struct cli *cli, const char *key, const char *text);

const char *flag_name(enum flag flag);

/* What help calls its value; NULL if it takes none. */
const char *flag_argument(enum flag flag);

static inline bool cli_has(const struct cli *cli, enum flag flag)
{
    return cli->flags[flag].count > 0;
}

/* NULL if it was not given. Fails if it was given twice with different values. */
char *cli_value(struct cli *cli, enum flag flag);

/* Fails if both were given. */
void cli_exclude(struct cli *cli, enum flag one, enum flag other);

/* A peer's configuration, or a login node's, in which what only a peer has is empty. */
struct config *cli_config(struct cli *cli);

/* Fails on a login node. */
struct config *cli_peer_config(struct cli *cli);

/* For the resvd of that configuration, or on a login node for the peers that it lists. */
const struct client *cli_client(struct cli *cli);

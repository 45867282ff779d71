/* Running other programs on the loop: an argument vector, no shell, and a time-out. */
#pragma once

#include <uv.h>

#include "base/text.h"

struct command {
    struct words argv;
    struct words settings;  /* "NAME=value" to set; "PREFIX" to leave out what starts with it */
    const char *input;      /* NULL for none */
    const char *fatal_text; /* a constant, or NULL. It is killed once its errors have this */
    int64_t timeout_ms;     /* then its whole process group is killed; 0 for never */
    size_t output_limit;    /* for each stream; the rest is read and dropped */
    bool attached;          /* shares the terminal, and standard input if there is no `input` */
};

/* Borrowed for the callback only. */
struct process_result {
    bool succeeded; /* it exited with 0 */
    bool exited;    /* by itself; otherwise it timed out, was killed or could not start */
    bool started;
    int status; /* if it exited */
    bool truncated;
    char *output, *errors;
    char *summary; /* for people: the first line of its errors, or else how it ended */
};

typedef void process_done_fn(void *context, const struct process_result *result);

/* A runner runs at most `limit` commands at a time, in order. It lives as long as the process. */
struct runner;
struct runner *runner_create(uv_loop_t *loop, size_t limit);

/* Copies the command. `done` is called once, and never from within this. */
void runner_run(struct runner *runner, const struct command *command, process_done_fn *done,
                void *context);

/* Kills what runs, for a shutdown. */
void runner_kill(struct runner *runner);

/* Runs one command to its end, outside any loop. The result lives in the arena. */
struct process_result process_run(struct arena *arena, const struct command *command);

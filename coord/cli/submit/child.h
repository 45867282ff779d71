/* A command whose first line of output is needed while it still runs, as that of sbatch --wait is.
 * It shares the terminal, and ends when this process does. These calls block. */
#pragma once

#include <stdio.h>

#include "process/process.h"

struct child_run {
    struct arena *arena;
    const char *program;
    pid_t pid;
    FILE *output;
    int errors;
    off_t errors_taken;
};

/* Of the command it uses argv, settings and input. False, with errno set, if it cannot. */
bool child_start(struct arena *arena, const struct command *command, struct child_run *child);

/* Without the line's end. NULL when there are no more. */
char *child_read_line(struct child_run *child);

/* What it has written to standard error since the last call. */
char *child_take_errors(struct child_run *child);

/* The output and errors are those that were not yet taken. */
struct process_result child_wait(struct child_run *child);

/* A file in memory that children inherit, to be read from its start. -1 on failure. */
int child_share_bytes(const char *bytes, size_t length);

/* All the bytes of a file or pipe, or for a NULL path of standard input. False on failure. */
bool child_read_file(const char *path, struct text *text);

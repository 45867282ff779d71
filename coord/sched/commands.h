/* The common part of drivers that run a scheduler's commands. */
#pragma once

#include "base/error.h"
#include "process/process.h"
#include "sched/driver.h"
#include "sched/translation.h"

/* The first member of such a driver. */
struct commands {
    struct driver driver;
    uv_loop_t *loop;
    const struct scheduler_config *config;
    struct runner *readers, *writers; /* apart, so that waiting operations do not delay a poll */
    struct runner *history;           /* apart too, since an accounting database may hang */
    char *user;                       /* the daemon's */
    struct translation *translations;
};

/* Sets the driver's configure and stop. The caller sets its other calls. */
void commands_init(struct commands *commands, uv_loop_t *loop);

/* One of the scheduler's commands, set up to reach the configured server, in the arena.
 * `settings` are as in struct command, and end with NULL. */
struct command commands_build(struct arena *arena, const struct scheduler_config *config,
                              const char *program, const char *const *settings);

/* Commands that run side by side, and whose output is then read off the loop. */
struct reading {
    struct arena *arena;
    struct command *commands;
    size_t count;
    /* May be NULL. Whether a command that failed, or said something on standard error, has answered
     * all the same. */
    bool (*has_answered)(const struct process_result *result);
    bool (*read)(struct reading *reading); /* off the loop; sets `error` if it fails */
    void (*done)(struct reading *reading); /* `error` is "" if all went well */
    char **outputs;
    char *complaint; /* the first line that any wrote to standard error, or NULL */
    struct error error;

    /* Private to commands.c. */
    uv_work_t work;
    size_t pending;
};

void commands_read(struct commands *commands, struct runner *runner, struct reading *reading);

/* What the drivers that work through a scheduler's commands have in common. */
#pragma once

#include "base/error.h"
#include "process/process.h"
#include "sched/driver.h"

/* The first member of such a driver. */
struct commands {
    struct driver driver;
    uv_loop_t *loop;
    const struct scheduler_config *config;
    struct runner *readers, *writers; /* apart, so that a queue of steps does not delay a look */
    char *user;                       /* the daemon's */
    struct spelling *spellings;
};

/* Fills in all but the driver's poll and step. */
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
    bool (*has_answered)(const struct ending *ending);
    bool (*read)(struct reading *reading); /* off the loop; sets `error` if it fails */
    void (*done)(struct reading *reading); /* `error` is "" if all went well */
    char **outputs;
    struct error error;

    /* commands.c's own. */
    uv_work_t work;
    size_t pending;
};

void commands_read(struct commands *commands, struct runner *runner, struct reading *reading);

/* The users of an access list, with its groups spelled out. Keep it off the loop.
 * Returns NULL, or a sentence on the user or group that is unknown. */
char *commands_spell_out(struct arena *arena, const Access *access, struct words *users);

/* Where a scheduler cannot take an access list as it is, the driver remembers what the list that it
 * gave stands for, and reports that for as long as the scheduler shows the list. `key` is the
 * native's tag or name. With `spelled` NULL, it forgets. */
void commands_remember_spelling(struct commands *commands, const char *key, const Access *spelled,
                                const Access *meant);

/* Finds the spellings by tag. */
void commands_apply_spellings(struct arena *arena, struct commands *commands, Inventory *inventory);

/* Finds them by name, and lets each lapse after some polls. The core then asks for the access
 * again, so that the spelling follows the members of its groups. */
void commands_apply_lapsing_spellings(struct arena *arena, struct commands *commands,
                                      Inventory *inventory);

/* The list that the scheduler was given for `meant`, even if it has lapsed; NULL if none was. It is
 * borrowed until the loop goes on. */
const Access *commands_spelling_of(struct arena *arena, const struct commands *commands,
                                   const char *key, const Access *meant);

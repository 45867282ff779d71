/* The driver for OpenPBS and PBS Professional, through their commands.
 *
 * PBS names reservations itself and cannot add hosts to one. So a native is all those that the
 * daemon's user has made with its tag as their name: its pieces. */
#pragma once

#include "sched/commands.h"
#include "sched/pbs_text.h"

struct driver *pbs_create(uv_loop_t *loop);

/* The value of that variable in a pbs.conf, or in the usual one if `conf` is ""; "" if it has none.
 * Blocks. */
char *pbs_setting(struct arena *arena, const char *conf, const char *name);

/* The rest is shared by the driver's own files. */
struct pbs {
    struct commands commands;
    struct pbs_server *server; /* as of the last look; NULL before the first */
};

/* `arguments` are words with spaces between. */
struct command pbs_command(struct arena *arena, const struct pbs *pbs, const char *program,
                           const char *arguments);

/* For a reading: PBS's commands exit 0 after some failures, and 1 for a server with no nodes. */
bool pbs_has_answered(const struct ending *ending);

/* Keeps the server until the arena is freed. */
const struct pbs_server *pbs_borrow_server(struct arena *arena, struct pbs *pbs);

void pbs_step(struct driver *driver, const Step *step, driver_stepped_fn *done, void *context);

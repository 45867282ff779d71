/* The driver for OpenPBS and PBS Professional, through their commands.
 *
 * PBS names reservations itself and cannot add hosts to one. So a native is all those that the
 * daemon's user has made with its tag as their name: its pieces. */
#pragma once

#include "base/list.h"
#include "sched/commands.h"
#include "sched/pbs/conf.h"
#include "sched/pbs/ports.h"
#include "sched/pbs/text.h"

struct driver *pbs_create(uv_loop_t *loop);
void pbs_check_rights(struct rights_check *check);

/* The configuration's own_keys. */
struct pbs_keys {
    char *dedicated_time; /* a file; "" if not given */
};

/* The rest is shared by the driver's own files. */
struct pbs {
    struct commands commands;
    struct arena *settings;    /* has the commands' configuration, with `bin` filled in */
    struct pbs_server *server; /* as of the last poll; NULL before the first */
    struct pbs_ports ports;
    uv_timer_t poll_timer;

    /* Private to op.c. */
    uv_timer_t turn_timer;
    struct link waiting; /* operations, for their turn */
    unsigned turns, operations;
    uint64_t changes;         /* commands that may have changed something, and polls, so far */
    struct pbs_query *latest; /* the last listing of an operation that has ended, or NULL */
    int64_t latest_until_ms;
};

/* That program, set up to reach the configured server whatever the environment says. `arguments`
 * are words with spaces between. */
struct command pbs_command(struct arena *arena, const struct pbs *pbs, const char *program,
                           const char *arguments);

/* The server as of the last poll, which stays valid until the arena is freed. */
const struct pbs_server *pbs_borrow_server(struct arena *arena, struct pbs *pbs);

void pbs_native_op(struct driver *driver, const NativeOp *op, driver_done_fn *done, void *context);
void pbs_node_op(struct driver *driver, const NodeOp *op, driver_done_fn *done, void *context);

void pbs_admit(struct driver *driver, const Access *access, const char *booker,
               driver_admitted_fn *done, void *context);
void pbs_job_history(struct driver *driver, const JobHistory *question, driver_history_fn *done,
                     void *context);

/* Adds the users of an access list, with each group replaced by its members. Keep it off the loop.
 * Returns NULL, or a sentence on whom PBS would not take. */
char *pbs_expand_groups(struct arena *arena, const struct pbs_server *server, const Access *access,
                        struct words *users);

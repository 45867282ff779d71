/* A kind of scheduler, such as Slurm. Code outside a scheduler's own folders asks its descriptor,
 * and never tests its name. sched/table.h lists them. */
#pragma once

#include <uv.h>

#include "core/core.h"
#include "document/document.h"
#include "sched/table.h"

/* resv can be linked under the name of a scheduler's command. With this variable set, such a link
 * runs the real command. */
#define REAL_COMMAND_VARIABLE "RESV_PAST_LINKS"

/* The key "scheduler" of resvd.json, and what a driver needs of the other keys. */
struct scheduler_config {
    const char *type;
    char *conf, *cluster, *bin; /* "" if not given */
    int64_t timeout_ms;
    const void *own_keys; /* what the scheduler's read_keys returned */
    Inventory *nodes;     /* those of a scheduler that is only a calendar */
    bool has_pools;
    bool only_observes;
    const char *site; /* the name in the cluster file, which marks natives; "" until that is read */
};

struct rights_check;

struct scheduler {
    /* The "type" in resvd.json and in messages. A flag of `resv init` with this name selects it. */
    const char *type;
    const char *title;         /* for people */
    bool is_calendar_only;     /* it has no reservations of its own, and runs no jobs */
    bool reservation_is_queue; /* a job enters a reservation by naming it as its queue */
    struct scheduler_capabilities capabilities;
    int64_t default_poll_ms;

    const char *keys; /* that its configuration may have, with spaces between */
    /* Checks and reads the keys that no other scheduler has, into the document's arena. Errors go
     * to the document. May be NULL. */
    const void *(*read_keys)(struct value object);

    struct driver *(*create_driver)(uv_loop_t *loop);

    /* The variable that tells its commands which configuration file to read. */
    const char *conf_variable;
    /* Prefixes of variables that would override that file, ending with NULL. May be NULL. */
    const char *const *conf_overrides;

    /* The rest may be NULL, and may block. */

    /* The start of a command line that submits to the shard without resv. `remote` names the
     * server, or is NULL on the server itself. */
    char *(*direct_command)(struct arena *arena, const Shard *shard, const char *remote);
    /* The folder of its commands, given the configured one. "" leaves it to PATH. */
    char *(*find_bin)(struct arena *arena, const char *conf, const char *bin);
    /* Fills in what resvd.json leaves out, from the scheduler's own configuration. */
    void (*complete_gateway)(struct arena *arena, Gateway *gateway);
    /* For `resv doctor`; see sched/rights.h. */
    void (*check_rights)(struct rights_check *check);
};

/* The one that a peer has if it drives no batch scheduler. */
extern const struct scheduler SCHEDULER_BUILTIN;

#define DECLARE_SCHEDULER(name, type, unused) extern const struct scheduler SCHEDULER_##name;
BATCH_SCHEDULERS(DECLARE_SCHEDULER, NULL)

/* NULL if this release knows no such type. That of a configuration is always found. */
const struct scheduler *scheduler_of_type(const char *type);

/* False for a type that this release does not know. */
bool scheduler_is_calendar_only(const char *type);

/* Reads all but "nodes" and "poll". Errors go to the document, and the result is never NULL. */
const struct scheduler *scheduler_read_config(struct value object, struct scheduler_config *config);

/* The path of one of the scheduler's commands, or its bare name if no folder is configured. */
char *scheduler_program(struct arena *arena, const struct scheduler_config *config,
                        const char *name);

/* How clients reach this scheduler. It may read the scheduler's configuration file. */
Gateway *scheduler_gateway(struct arena *arena, const struct scheduler_config *config);

/* How to submit a job to the shard, on its own server or elsewhere: with the scheduler's command if
 * one line of it is sure to do, and otherwise with resv's. "" for a scheduler that runs no jobs. */
const char *scheduler_submit_command(struct arena *arena, const Record *record, const Shard *shard,
                                     const PeerStatus *peer, bool is_on_server);

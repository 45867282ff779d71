/* Reading PBS's state, with few commands and none whose output is unbounded. */
#pragma once

#include "sched/pbs/pbs.h"

struct pbs_query {
    struct reading reading; /* of the commands that are running */
    struct arena *arena;    /* of the query and its results. The caller destroys it */
    struct pbs *pbs;
    const struct pbs_server *server;
    struct pbs_listing listing;
    struct pbs_server *new_server; /* of a poll. It is the caller's */
    Inventory *inventory;          /* of a poll: its nodes */
    uint64_t changes;              /* the driver's, when it began */
    struct error error;            /* "" if all went well */

    /* The caller sets these. */
    void *context;
    bool (*use)(struct pbs_query *query); /* off the loop, once all is read. It may set `error` */
    void (*done)(struct pbs_query *query);

    /* Private to query.c. */
    void (*next)(struct pbs_query *query);
    char *reservations;
    bool doubts;
    struct pbs_job_lines lines;
    struct words ids;
    size_t ids_read, page;
};

struct pbs_query *pbs_query_create(struct pbs *pbs, enum pbs_depth depth);

/* Counts the ports that it uses, but does not wait for any. */
void pbs_query_start(struct pbs_query *query);

/* For a qstat about jobs, which may have ended since they were listed, or be from a server that no
 * longer exists. */
bool pbs_has_answered_on_jobs(const struct process_result *result);

/* The output of PBS's commands, read with TZ=UTC. Each reader returns false if it cannot read it.
 * Any user of PBS can put text into that output, so no reader takes its layout on trust. */
#pragma once

#include <uthash.h>

#include "base/error.h"
#include "proto/pb.h"

/* The suffix of a reservation that only keeps queued jobs while their own is made again. */
#define PBS_PARKED "+parked"

/* A reservation's Account_Name is this and the name of the site that made it. */
#define PBS_SITE_MARK "resv:"

struct pbs_host {
    UT_hash_handle hh;
    char *name;
    char *mom;       /* HOST:PORT */
    char *scheduler; /* PBS's "partition" */
    char *whole;     /* what a chunk must ask for to get all of it: "ncpus=4:mem=16777216kb" */
    bool bookable;
    uint32_t cpus;
    struct words reservations; /* the ids of those that its vnodes are in */
};

/* A resource that the server fills in where a job or a reservation leaves it out. */
struct pbs_default {
    char *name;
    char *in_chunk; /* the value that a chunk gets; "" if only the whole job gets one */
};

/* The server's settings and hosts, which seldom change. It is reference-counted. */
struct pbs_server {
    struct arena *arena;
    unsigned users;
    char *user, *site; /* the daemon's */
    bool is_manager;
    char *name, *default_queue;
    char *licenses; /* its own counted resources, as in plan/counts.h */
    bool checks_users, keeps_history;
    bool hides_jobs;                          /* from all but their owners */
    struct words acl_users, acl_roots, staff; /* staff are the managers and the operators */
    struct pbs_default *defaults;
    size_t default_count;
    uint32_t most_cpus; /* of any one host */
    struct pbs_host *hosts;
    struct pbs_vnode *vnodes;
};

enum pbs_substate {
    PBS_UNCONFIRMED = 1,
    PBS_FINISHED = 6, /* from here to 9 it is going away */
    PBS_DEGRADED = 10,
    PBS_BEING_ALTERED = 11,
    PBS_IN_CONFLICT = 12,
};

/* A job or a whole array that qmove can move. Its needs are known only with the jobs' details. */
struct pbs_queued {
    char *id;
    uint32_t node_count;
    struct words hosts; /* that it names, sorted */
};

struct pbs_reservation {
    UT_hash_handle hh;
    char *id, *queue, *name;
    bool is_own, of_other_site, maintenance, leaving;
    uint64_t substate;
    int64_t start, end;
    struct words hosts, users; /* sorted */
    struct words chunks;       /* of its select */
    struct words chunk_hosts;  /* the host that each names; none unless all name one */
    char *rule, *zone;         /* of a standing one */
    char *amount, *licenses;
    bool is_even; /* each of its hosts has that amount */
    uint32_t later_occurrences;
    struct pbs_queued *queued;
    size_t queued_count;
    size_t running;      /* an array that has begun counts, since it cannot be moved either */
    char *exclusive_job; /* one that runs with place=excl or exclhost; NULL if none is known */
};

/* How much a listing holds. Each has all that those before it have. */
enum pbs_depth {
    PBS_RESERVATIONS,
    PBS_JOB_STATES,
    PBS_JOB_DETAILS, /* of the jobs in reservations */
    PBS_EVERYTHING,  /* and of all that run, with the server and its nodes: a poll */
};

struct pbs_listing {
    enum pbs_depth depth;
    struct pbs_reservation *items, *by_queue;
    size_t count;
    Job **jobs; /* with their queues as `native` */
    size_t job_count;
};

/* server.c */

/* It has one user. Its arena is what frees it. `site` may be "". */
struct pbs_server *pbs_server_create(const char *user, const char *site);

/* qstat -B -f, as rows. `arena` is for the call only. */
bool pbs_read_server(struct arena *arena, struct pbs_server *server, const char *text,
                     struct error *error);

/* A sentence on why the server takes no jobs from that user, whatever the host; NULL if it does. */
char *pbs_why_barred(struct arena *arena, const struct pbs_server *server, const char *user);

/* nodes.c */

/* pbsnodes -av, as rows, after the server. A host's vnodes are one node. */
bool pbs_read_nodes(struct arena *arena, struct pbs_server *server, const char *text,
                    Inventory *inventory, struct error *error);

/* NULL if there is none. */
const struct pbs_host *pbs_find_host(const struct pbs_server *server, const char *name);

/* The hosts of "(n1:ncpus=4)+(fat[0]:ncpus=4+fat[1]:ncpus=4)", sorted. */
struct words pbs_hosts_of(struct arena *arena, const struct pbs_server *server, const char *vnodes);

/* The most that such a list has of any one host; "" if `place` takes hosts whole. Unless it is
 * NULL, *is_even is cleared if some host has less. */
char *pbs_amount_of(struct arena *arena, const struct pbs_server *server, const char *vnodes,
                    const char *place, bool *is_even);

/* What a chunk must ask for to get that share of the host, or with "" all of it. */
char *pbs_chunk_for(struct arena *arena, const struct pbs_server *server,
                    const struct pbs_host *host, const char *share);

/* text.c */

/* "Fri Jan 01 08:00:00 2027", or seconds. 0 if it is neither. */
int64_t pbs_read_time(const char *text);

/* The digits that it starts with, up to UINT32_MAX. */
uint32_t pbs_read_count(const char *text);

/* Seconds, of [[HOURS:]MINUTES:]SECONDS. */
int64_t pbs_read_duration(struct arena *arena, const char *text);

/* The hosts that the chunks of a select name, in their order. */
struct words pbs_named_hosts(struct arena *arena, const char *select);

/* pbs_rstat prints line ends in a user's text as they are, so such text can pass for a reservation.
 * But its times stay the same in another zone. This says whether that test is needed. */
bool pbs_may_hold_forgeries(struct arena *arena, const struct pbs_server *server, const char *text);

/* pbs_rstat -f. `shifted` is a later listing in another zone, or NULL if none is needed.
 * The listing must not move, and must last until the arena is freed. */
bool pbs_read_reservations(struct arena *arena, const struct pbs_server *server, const char *text,
                           const char *shifted, struct pbs_listing *listing, struct error *error);

/* The reservation whose queue that is; NULL if there is none. */
struct pbs_reservation *pbs_find_queue(const struct pbs_listing *listing, const char *queue);

/* jobs.c. All of it comes after the reservations. */

struct pbs_job_line {
    char *id; /* as PBS's commands take it */
    char *queue;
    char state;
};

struct pbs_job_lines {
    struct pbs_job_line *items;
    size_t count;
    bool arrays_may_run; /* their elements are not listed */
};

/* qstat -w */
bool pbs_read_job_lines(struct arena *arena, const struct pbs_server *server, const char *text,
                        struct pbs_job_lines *lines, struct error *error);

/* Notes which jobs each reservation has, for those who need no details. */
void pbs_count_jobs(struct arena *arena, struct pbs_job_lines lines, struct pbs_listing *listing);

/* The ids of the jobs that are in reservations. With `running`, which is what qselect -T prints or
 * "", also of all that run. */
struct words pbs_jobs_of_interest(struct arena *arena, const struct pbs_server *server,
                                  struct pbs_job_lines lines, const struct pbs_listing *listing,
                                  const char *running);

/* qstat -f ID..., as rows. Adds to the listing, in place of pbs_count_jobs. The elements of an
 * array that wait are one job. `scratch` is for the call only. */
bool pbs_read_jobs(struct arena *arena, struct arena *scratch, const struct pbs_server *server,
                   const char *text, struct pbs_listing *listing, struct error *error);

/* The ids of jobs and arrays' elements in what qselect prints. */
struct words pbs_selected_jobs(struct arena *arena, const struct pbs_server *server,
                               const char *text);

/* qstat -x -f ID..., as rows. Adds the jobs that have run and ended in a reservation. `scratch` is
 * for the call only. */
bool pbs_read_ended_jobs(struct arena *arena, struct arena *scratch,
                         const struct pbs_server *server, const char *text, JobHistory *history,
                         struct error *error);

/* natives.c */

/* Adds the listing's natives and jobs. Standing reservations load their zone from disk. */
void pbs_describe(struct arena *arena, const struct pbs_listing *listing, const Inventory *adopted,
                  Inventory *inventory);

/* The scheduler's dedicated_time file, in the local zone: maintenance on all nodes. */
void pbs_read_dedicated_time(struct arena *arena, const char *text, Inventory *inventory);

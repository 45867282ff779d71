/* The output of PBS's commands, read with TZ=UTC. Each reader returns false if it cannot read it.
 */
#pragma once

#include <uthash.h>

#include "base/error.h"
#include "proto/pb.h"

/* Ends the name of a reservation that only keeps queued jobs while their own is made anew. */
#define PBS_PARKED "+parked"

struct pbs_host {
    UT_hash_handle hh;
    char *name;
    char *mom;       /* HOST:PORT */
    char *scheduler; /* PBS's "partition" */
    uint32_t cpus;
    bool bookable;
    NodeGroup *group;
};

/* What changes seldom. It is shared, and counts its users. */
struct pbs_server {
    struct arena *arena;
    unsigned users;
    char *user; /* the daemon's */
    bool is_manager, is_scheduling;
    char *default_queue;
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

struct pbs_reservation {
    char *id, *queue, *name;
    bool is_own, maintenance, leaving;
    uint64_t substate;
    int64_t start, end;
    struct words hosts, users; /* sorted */
    struct words chunks;       /* of its select */
    struct words chunk_hosts;  /* the host that each names; none unless all name one */
    char *rule, *zone;         /* of a standing one */
    uint32_t later_occurrences;
    struct words queued; /* ids of jobs */
    size_t running;
};

struct pbs_listing {
    struct pbs_reservation *items;
    size_t count;
    Job **jobs; /* with their queues as `native` */
    size_t job_count;
};

/* It has one user. Its arena is what frees it. */
struct pbs_server *pbs_server_create(const char *user);

/* NULL if there is none. */
const struct pbs_host *pbs_find_host(const struct pbs_server *server, const char *name);

/* qstat -B -f -F json */
bool pbs_read_server(struct pbs_server *server, const char *text, struct error *error);

/* pbsnodes -av -F json. A host's vnodes are one node. */
bool pbs_read_nodes(struct arena *arena, struct pbs_server *server, const char *text,
                    Inventory *inventory, struct error *error);

/* The hosts of "(n1:ncpus=4)+(fat[0]:ncpus=4+fat[1]:ncpus=4)", sorted. */
struct words pbs_hosts_of(struct arena *arena, const struct pbs_server *server, const char *vnodes);

/* pbs_rstat -f */
bool pbs_read_reservations(struct arena *arena, const struct pbs_server *server, const char *text,
                           struct pbs_listing *listing, struct error *error);

/* qstat -f -F json -t, after the reservations. */
bool pbs_read_jobs(struct arena *arena, const struct pbs_server *server, const char *text,
                   struct pbs_listing *listing, struct error *error);

/* Adds the listing's natives and jobs. Standing reservations load their zone from disk. */
void pbs_describe(struct arena *arena, const struct pbs_listing *listing, const Inventory *adopted,
                  Inventory *inventory);

/* The scheduler's dedicated_time file, in the local zone: maintenance on all nodes. */
void pbs_read_dedicated_time(struct arena *arena, const char *text, Inventory *inventory);

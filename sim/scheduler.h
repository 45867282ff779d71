/* Models a scheduler that behaves like Slurm, but also hangs, refuses, forgets, or acts and then
 * times out. */
#pragma once

#include "sim/job_history.h"
#include "sim/updates.h"
#include "sim/world.h"

#define SCHEDULER_JOBS_MAX 8

struct native {
    char tag[64]; /* resv's tag for it, or else its name */
    char name[64];
    char adopter[64]; /* the tag under which the last poll was asked to report it */
    char queue[8];
    nodemask nodes;
    int64_t start, end;
    char users[32];   /* the first; "" if it is closed */
    char account[16]; /* "" if none */
    bool maintenance, foreign;
    bool magnetic, flex, overlaps;
    int64_t ahead;                /* of a floating one; else 0 */
    uint32_t cpus, seats;         /* the CPUs are of each node, and 0 for all of it */
    uint8_t cores[SIM_NODES_MAX]; /* masks, of a share in a scheduler like Slurm */
    bool was_adopted;
    bool is_extended;    /* by hand */
    bool is_longer;      /* also by hand, but perhaps while closed, when resv may undo that */
    uint64_t first_poll; /* if it is foreign with a name like resv's: the first poll to show it */
};

struct natives {
    struct native *items;
    size_t count;
};

/* Whether the user of the job with this id has chosen its time limit. */
static inline bool job_names_its_limit(size_t id)
{
    return id % 2;
}

struct scheduler {
    struct host *host;
    nodemask down;
    NodeGroup__Drain drains[SIM_NODES_MAX];
    nodemask ever_drained; /* by resv */
    NodeGroup__UpdateDrain update_drains[SIM_NODES_MAX];
    struct updated_node updated[SIM_NODES_MAX];
    bool has_resumed_by_hand;
    struct natives natives, saved;
    int64_t saved_at;
    struct job {
        nodemask nodes;
        int64_t end;
        char native[64];    /* its key */
        uint32_t waits_for; /* the nodes that it waits for, for ever; 0 if it runs */
        bool is_stranded;
        uint8_t cores;          /* a mask; 0 if it has its nodes whole */
        size_t run;             /* its place in the history, from 1; 0 if it has none */
        int64_t limit;          /* of one that waits; 0 is the default. See job_names_its_limit */
    } jobs[SCHEDULER_JOBS_MAX]; /* its id is its index; it is over at `end` */
    int64_t hung_until;
    struct job_history history;
    int64_t hangs_end_at; /* when the last call that had to wait for a hang is served */
    int64_t overrun;      /* how long it says that jobs may outlast their reservation */
    unsigned outsiders, names, restarts;
    uint64_t polls, polls_shown;
    bool is_large;                        /* so it says, and it then takes checks for changes */
    uint64_t health_hash, load_hash;      /* as of the last poll that listed the jobs */
    bool listed_jobs[SCHEDULER_JOBS_MAX]; /* by that poll */
    unsigned full_polls;
    bool refuses_removals;
    char banned[64]; /* it refuses to create or change a native with this tag */
    bool faults_ended, keeps_lookalikes;
    unsigned uncovered_renames; /* renames that left the nodes unreserved for a moment */
};

/* Lives as long as the world. */
struct scheduler *scheduler_create(struct host *host);

void scheduler_poll(struct scheduler *scheduler, const Inventory *adopted, enum poll_scope scope);

/* Advances its state to the present time. */
void scheduler_advance(struct scheduler *scheduler);

bool scheduler_runs_job(const struct scheduler *scheduler, int node);
void scheduler_end_jobs(struct scheduler *scheduler, int node);

/* Returns the key by which operations and jobs refer to the native. */
static inline const char *native_key(const struct host *host, const struct native *native)
{
    return host->is_like_pbs ? native->tag : native->name;
}

/* By its tag, or that of its adopter. NULL if there is none that has not ended. */
struct native *scheduler_find(struct scheduler *scheduler, const char *tag);

struct native *scheduler_find_key(struct scheduler *scheduler, const char *key);

/* Draws the delay until its next answer. */
int64_t scheduler_latency(struct scheduler *scheduler);

/* It crashes, and comes back with what it had saved up to a second ago. */
void scheduler_forget(struct scheduler *scheduler);

bool scheduler_is_free(const struct scheduler *scheduler, const struct native *wanted,
                       bool over_jobs);

/* Its queued jobs are stranded. */
void scheduler_remove(struct scheduler *scheduler, struct native *native);

/* Whether a lost disk may have left no way to tell that the native is resv's. */
bool scheduler_is_orphan(const struct scheduler *scheduler, const struct native *native);

/* Ends the running jobs and the outsiders' reservations, and brings all nodes up. */
void scheduler_end_faults(struct scheduler *scheduler);

/* A scheduler with Slurm's habits, and worse: it hangs, refuses, forgets, or acts and then times
 * out. */
#pragma once

#include "sim/world.h"

#define SCHEDULER_JOBS_MAX 8

struct native {
    char tag[64];
    char name[16];    /* if the scheduler has chosen one */
    char adopter[64]; /* the tag under which the last look was asked to report it */
    nodemask nodes;
    int64_t start, end;
    char users[32]; /* the first; "" if it is closed */
    bool maintenance, foreign;
};

struct natives {
    struct native *items;
    size_t count;
};

struct scheduler {
    struct host *host;
    nodemask down;
    NodeGroup__Drain drains[SIM_NODES_MAX];
    nodemask ever_drained; /* by resv */
    struct natives natives, saved;
    int64_t saved_at;
    struct job {
        nodemask nodes;
        int64_t end;
        char native[64];
    } jobs[SCHEDULER_JOBS_MAX]; /* its id is its index; it is over at `end` */
    int64_t hung_until;
    unsigned outsiders, names;
    bool is_calm;
};

/* Lives as long as the world. */
struct scheduler *scheduler_create(struct host *host);

void scheduler_poll(struct scheduler *scheduler, const Inventory *adopted);
void scheduler_step(struct scheduler *scheduler, const char *id, const Step *step);
void scheduler_admit(struct scheduler *scheduler, uint64_t ticket, const Access *access);

/* Brings it up to now. */
void scheduler_keep_house(struct scheduler *scheduler);

bool scheduler_runs_job(const struct scheduler *scheduler, int node);
void scheduler_end_jobs(struct scheduler *scheduler, int node);

/* What jobs call it. */
static inline char *native_name(struct native *native)
{
    return native->name[0] ? native->name : native->tag;
}

/* By its tag, or that of its adopter. NULL if there is none that has not ended. */
struct native *scheduler_find(struct scheduler *scheduler, const char *tag);

/* It crashes, and comes back with what it had saved up to a second ago. */
void scheduler_forget(struct scheduler *scheduler);

/* What people do behind resv's back. Each may find that it cannot. */
bool scheduler_book_outsider(struct scheduler *scheduler, nodemask nodes, int64_t start,
                             int64_t end);
void scheduler_remove(struct scheduler *scheduler, struct native *native);
void scheduler_start_job(struct scheduler *scheduler, int64_t seconds);

/* Ends the jobs and the outsiders' reservations, and brings all nodes up. */
void scheduler_calm_down(struct scheduler *scheduler);

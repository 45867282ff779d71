/* The jobs that an operation must move, release or cancel, and the commands that do so. Pure. */
#pragma once

#include "sched/slurm/script.h"

/* One job, or one task of an array. */
struct slurm_job {
    char *id, *user, *account;
    char *nodes; /* "" while it waits */
    struct words queues, reservations;
    char *lost; /* the deleted reservation because of which Slurm holds it; else "" */
};

struct slurm_jobs {
    struct slurm_job *items;
    size_t count;
};

/* The arguments of squeue. Users can put any text in some fields, so `separator` must be one that
 * they cannot guess. */
char *slurm_jobs_query(struct arena *arena, const char *separator);

/* Those that run or wait in a reservation, or have lost one. It cuts the text up. */
struct slurm_jobs slurm_jobs_read(struct arena *arena, char *text, const char *separator);

/* What to do with the jobs in an operation's `have`. */
struct slurm_sweep {
    enum {
        SWEEP_EVICT,  /* by the job policy: all, or those that `admitted` leaves out */
        SWEEP_PASS,   /* to `want` */
        SWEEP_FOLLOW, /* to the queue of `want` */
    } purpose;
    const NativeOp *op;
    const struct slurm_facts *facts;
    const Admission *admitted; /* may be NULL */
    bool leaves_queues;
};

struct slurm_sweeping {
    struct slurm_script script;
    const char *first_job; /* that the script acts on; NULL if it is empty */
    struct words accounts; /* of the jobs that stay, and that a closed reservation would shut out */
};

/* A held job is released only once it shows in its new reservation. So call this again with a new
 * list, until the script is empty. */
struct slurm_sweeping slurm_jobs_sweep(struct arena *arena, const struct slurm_sweep *sweep,
                                       struct slurm_jobs jobs);

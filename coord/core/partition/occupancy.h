/* What a reservation has had in this partition: its past claims, the former names of its natives,
 * and its jobs. It outlasts the entry, since the scheduler may report a job long after it ran. */
#pragma once

#include "partition/state.h"

struct occupancy {
    UT_hash_handle hh;
    char *name, *creator; /* on the heap, or NULL */
    char *natives;        /* the same, with spaces between */
    struct past_claim *claims;
    struct link runs;
    int64_t since;                            /* when it first had nodes here */
    int64_t last_at;                          /* when its last past claim or job ended */
    uint64_t node_seconds, used_node_seconds; /* that were charged */
    uint64_t cpu_weight; /* of one CPU of its last share; 0 if it has had whole nodes */
    bool has_no_nodes;
    struct link in_turn; /* to be checked for expiry */
    char id[];
};

/* When the claim began to count. */
static inline int64_t claim_counts_from(const struct claim *claim)
{
    return MAX(claim->occupant.start, claim->since);
}

/* NULL if there is none. */
struct occupancy *occupancy_find(struct core *core, const char *id);

/* Finds or adds it, and gives it the entry's present name. */
struct occupancy *occupancy_of(struct core *core, const struct entry *entry);

void occupancy_save(struct core *core, const struct occupancy *occupancy);

/* Notes that the claim, which is being dropped, has had its nodes, and was charged that much.
 * `ended_at` is as for usage_charge. */
void occupancy_add_claim(struct core *core, const struct claim *claim, int64_t ended_at,
                         uint64_t node_seconds);

/* Notes a name that one of the entry's natives has no longer. */
void occupancy_add_native(struct core *core, const struct entry *entry, const char *name);

/* Returns the ordinary claims, committed or past, that have had nodes at some time from `start` to
 * now. They are copies in the step's arena, which begin when the claims began to count. */
struct occupants occupancy_claims_since(struct core *core, int64_t start);

/* Returns the reservation in which a job of the scheduler's history ran, or NULL if none of these
 * claims is it. Names are used again, and Slurm leaves them out at times, so the job must have run
 * on a claim's nodes in its window too. */
struct occupancy *occupancy_of_job(struct core *core, struct occupants claims, const Job *job);

/* It must have no runs. Remove also deletes it from the store. */
void occupancy_remove(struct core *core, struct occupancy *occupancy);
void occupancy_destroy(struct core *core, struct occupancy *occupancy);

bool occupancy_load(struct core *core, const char *id, Bytes value);

/* Adds up what occupants hold of a node that they share, or of a licence. It has no side effects.
 *
 * Occupants that never overlap can use the same CPUs, so what counts is their peak. The callers
 * pass only occupants that overlap one window, so the peak lies within that window.
 *
 * Slurm gives each reservation particular cores for its whole length, and may then have none that
 * are free throughout. A cautious count therefore takes the sum instead of the peak. */
#pragma once

#include "base/invariant.h"
#include "plan/calendar.h"

/* When the occupant begins to hold something that no other occupant stands for. */
static inline int64_t load_start_of(const struct occupant *occupant)
{
    return occupant->job ? occupant->job->covered_until : occupant->start;
}

/* False for a job that stays within its reservation up to then. */
static inline bool load_counts_before(const struct occupant *occupant, int64_t end)
{
    return !occupant->job || occupant->job->covered_until < MIN(end, occupant->end);
}

/* The occupants that share one node. */
struct crowd {
    uint32_t node;
    struct occupants occupants;
};

struct crowds {
    struct crowd *items; /* by node */
    size_t count;
};

/* Has an item for each of `nodes` that any of the occupants is on. */
struct crowds load_by_node(struct arena *arena, struct occupants occupants, const nodeset *nodes);

struct headroom {
    const char *lacking; /* "CPUs", "GPUs" or "memory"; NULL if the amount fits */
    uint64_t cpus;       /* that would be left */
};

/* Whether the amount fits on such a node beside the occupants, which must all have amounts. */
struct headroom load_room(struct arena *arena, const NodeGroup *group, struct occupants occupants,
                          const struct amount *amount, bool is_cautious);

/* The same for an amount that is booked already: what it lacks, or NULL. Others' GPUs of no
 * particular type have been found room for, so they do not count against its type. */
const char *load_shortage(struct arena *arena, const NodeGroup *group, struct occupants occupants,
                          const struct amount *amount, bool is_cautious);

/* The most of that licence that the occupants hold at once. */
uint64_t load_of_license(struct arena *arena, struct occupants occupants, const char *name);

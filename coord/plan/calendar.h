/* What occupies one partition's nodes, and when, indexed by time and by node. It does no I/O and
 * reads no clock. */
#pragma once

#include "base/nodeset.h"
#include "plan/amount.h"
#include "plan/recurrence.h"

enum use {
    USE_HELD, /* a claim that is not decided */
    USE_COMMITTED,
    USE_WANTED, /* kept for a request that lost a race, so that no younger one overtakes it */
    USE_JOB,
    USE_FOREIGN,  /* a reservation that someone else made in the scheduler */
    USE_SHORTAGE, /* cloud nodes that cannot be started now */
};

struct running_job {
    const char *id;
    int64_t began; /* 0 if that is not known */
    /* Until then it runs within what its reservation holds, and adds nothing to that. */
    int64_t covered_until;
};

/* The calendar only borrows an occupant. Its window and nodes must not change while it is in
 * one. */
struct occupant {
    int64_t start, end; /* the end is not part of the window */
    nodeset *nodes;
    const char *holder; /* the id of the reservation that it belongs to, or "" */
    const char *label;  /* for messages */

    enum use use;
    bool maintenance;
    bool is_self_service; /* a claim that counts against max_share */
    bool is_urgent;       /* a claim that may lie on top of ordinary ones */
    /* It overlaps other reservations on purpose, or is floating. It keeps their jobs off its nodes,
     * but the nodes still belong to them. */
    bool shares;
    /* NULL for a single window. Otherwise the occupant lasts until TIME_MAX, and queries by time
     * return a copy in the arena for each occurrence instead of it. */
    struct recurrence *recurrence;
    uint32_t slot;
    char *accounts;     /* of a claim, with commas between; NULL if none */
    const char *native; /* the name of the reservation that it is, or that the job is in; or NULL */

    struct amount *amount; /* of each of its nodes; NULL if it has them whole */
    char *licenses;        /* NULL if it has none */

    const struct running_job *job; /* NULL unless it is USE_JOB */

    /* Only the calendar uses the remaining fields. */
    uint32_t handle;
    int64_t latest_end[2]; /* in its subtree: of all, and of obstacles */
    struct occupant *earlier, *later;
};

static inline bool occupant_is_undecided(const struct occupant *occupant)
{
    return occupant->use == USE_HELD || occupant->use == USE_WANTED;
}

struct occupants {
    struct occupant **items;
    size_t count;
};

/* Call it at each item of a long pass that reads their nodes. Occupants lie all over the heap, and
 * such a pass would otherwise spend most of its time waiting for memory. */
static inline void occupants_prefetch(struct occupants occupants, size_t at)
{
    if (at + 16 >= occupants.count)
        return;
    __builtin_prefetch(occupants.items[at + 16]);
    __builtin_prefetch(occupants.items[at + 8]->nodes);
}

struct calendar;

/* The caller owns the result. Destroy accepts NULL. */
struct calendar *calendar_create(void);
void calendar_destroy(struct calendar *calendar);

void calendar_add(struct calendar *calendar, struct occupant *occupant);
void calendar_remove(struct calendar *calendar, struct occupant *occupant);

/* Returns the occupants that overlap [start, end), sorted by start, in time proportional to their
 * number. After 32 occurrences of a recurring one, a single item covers all the rest. A floating
 * reservation never ends if the window is longer than the jobs that it lets start. */
struct occupants calendar_during(struct arena *arena, const struct calendar *calendar,
                                 int64_t start, int64_t end);

/* Returns only the obstacles among them: maintenance, urgent claims, jobs, foreign reservations and
 * shortages. An occupant must not become or cease to be one while it is in the calendar. A floating
 * reservation is no obstacle to a window whose jobs it lets start. */
struct occupants calendar_obstacles(struct arena *arena, const struct calendar *calendar,
                                    int64_t start, int64_t end);

/* Returns the next `limit` occupants that start in [start, end), and any others that start with
 * the last. */
struct occupants calendar_from(struct arena *arena, const struct calendar *calendar, int64_t start,
                               int64_t end, size_t limit);

/* Returns the occupants that have any of these nodes, at any time. */
struct occupants calendar_on_nodes(struct arena *arena, const struct calendar *calendar,
                                   const nodeset *nodes);

/* Returns the occupants that have licences, at any time. */
struct occupants calendar_with_licenses(struct arena *arena, const struct calendar *calendar);

/* Its label, or with `is_private` one that names no job and no foreign reservation. */
const char *occupant_label(const struct occupant *occupant, bool is_private);

/* What occupies one partition's nodes, and when. Indexed by time and by node. No I/O, no clock. */
#pragma once

#include "base/nodeset.h"
#include "plan/recurrence.h"

enum use {
    USE_HELD, /* a claim that is not decided */
    USE_COMMITTED,
    USE_WANTED, /* by a request that has lost a race, and must not lose the next to a younger one */
    USE_JOB,
    USE_FOREIGN,  /* a reservation that someone else made in the scheduler */
    USE_SHORTAGE, /* cloud nodes that cannot be had just now */
};

/* Its owner keeps it alive, and leaves window and nodes alone, while it is in a calendar. */
struct occupant {
    int64_t start, end; /* the end is not part of the window */
    nodeset *nodes;
    const char *holder; /* the id of the reservation that it belongs to, or "" */
    const char *label;  /* for people */

    enum use use;
    bool maintenance;
    /* Someone has laid it on top of others on purpose, or it floats over them. It keeps their jobs
     * off its nodes, but those nodes are still theirs. */
    bool shares;
    /* NULL for one window. Otherwise it lasts until TIME_MAX, and the queries by time return, in
     * its place, a copy in the arena for each occurrence. */
    struct recurrence *recurrence;
    uint32_t slot;
    char *accounts; /* of a claim, with commas between; NULL if none */
    const char
        *native; /* the reservation of someone else's that it is, or is a job in; else NULL */

    const char *job; /* the id of the job that it is, for USE_JOB */

    /* The calendar's own. */
    uint32_t handle;
    int64_t latest_end[2]; /* in its subtree: of all, and of obstacles */
    struct occupant *earlier, *later;
};

struct occupants {
    struct occupant **items;
    size_t count;
};

struct calendar;

/* The caller owns the result. Destroy accepts NULL. */
struct calendar *calendar_create(void);
void calendar_destroy(struct calendar *calendar);

void calendar_add(struct calendar *calendar, struct occupant *occupant);
void calendar_remove(struct calendar *calendar, struct occupant *occupant);

/* Those that overlap [start, end), by start. The cost grows with their number. After some
 * occurrences of a repeat, one stands for all the rest. A floating reservation never ends if the
 * window is longer than the jobs that it lets start. */
struct occupants calendar_during(struct arena *arena, const struct calendar *calendar,
                                 int64_t start, int64_t end);

/* The same for obstacles alone: maintenance, jobs, others' reservations and shortages. Whether an
 * occupant is one must not change while it is in the calendar. A floating reservation is none for
 * a window whose jobs it lets start. */
struct occupants calendar_obstacles(struct arena *arena, const struct calendar *calendar,
                                    int64_t start, int64_t end);

/* The next `limit` that start at or after `start`, and any more that start with the last. */
struct occupants calendar_from(struct arena *arena, const struct calendar *calendar, int64_t start,
                               size_t limit);

/* Those that have one of these nodes, at any time. */
struct occupants calendar_on_nodes(struct arena *arena, const struct calendar *calendar,
                                   const nodeset *nodes);

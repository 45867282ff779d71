/* The state of this partition's part in rolling updates, shared by its own files. turn_state.c
 * stores it, turns.c takes each node through its turn, and updates.c follows the records and
 * reports. */
#pragma once

#include <uthash.h>

#include "plan/calendar.h"
#include "runtime/context.h"

/* A node has at most one. It is kept until the record no longer lists it, and the node is dealt
 * with. */
struct turn {
    UT_hash_handle hh;
    struct arena *arena;
    StoredTurn *stored;
    uint32_t node_number;

    struct occupant obstacle; /* in the calendar, unless its end is 0 */
    bool is_acting;
    bool was_drained_by_others; /* since it has failed */
    bool is_new;                /* the scheduler has yet to be polled for it */
    uint64_t
        drained_poll; /* the first poll in a row that has shown the drain; 0 if the last did not */
    int64_t checks_from_ms; /* 0 until its checks have begun in this run */
    uint32_t refusals;
};

/* A running update that has nodes here. */
struct followed_update {
    struct followed_update *next;
    char id[ID_LENGTH_MAX + 1];
    uint64_t reported; /* a hash of the last report */
    int64_t report_at;
};

struct updates {
    struct turn *turns;
    struct followed_update *followed;
};

#define EACH_TURN(turn, core) \
    for (struct turn *turn = (core)->nodes->updates.turns, *following; \
         turn && (following = turn->hh.next, true); turn = following)

/* NULL if the node has none. */
struct turn *turn_find(struct core *core, const char *node);

/* Copies `stored`. The node must have no turn. */
struct turn *turn_add(struct core *core, const StoredTurn *stored);

/* Later effects wait for the write. */
void turn_save(struct core *core, const struct turn *turn);

/* Removes it from the store too, unless the core is being destroyed. */
void turn_remove(struct core *core, struct turn *turn, bool from_store);

/* Keeps reservations off the node until then. With 0 it no longer does. */
void turn_occupy_until(struct core *core, struct turn *turn, int64_t end);

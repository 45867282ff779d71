/* What plan.c and plan_jobs.c share. */
#pragma once

#include "sched/pbs/plan.h"

struct piece {
    const struct pbs_reservation *is;
    struct words keep; /* its hosts that are wanted, and that no earlier piece has */
    bool parked;
};

struct planner {
    struct arena *arena;
    const struct pbs_goal *goal;
    const struct pbs_listing *listing;
    const char *tag;
    const Native *want;
    struct piece *pieces;
    size_t count;
    struct words missing;
    struct pbs_move move;
    char *problem; /* what it has had to leave undone */
};

/* Whether that attempt has failed before. If so, that becomes the problem. */
bool planner_has_failed(struct planner *planner, const char *key);

/* An adopted reservation has another name, and is found by its queue. */
bool planner_is_piece(struct arena *arena, const struct pbs_reservation *item, const char *tag,
                      const Native *known);

/* Notes a problem if an exclusive job would make PBS deny the change. */
void planner_check(struct planner *planner);

/* The functions below, like those inside the two files that return a bool, return whether they have
 * chosen the next command. */

/* Asks for the jobs, unless the listing has them. */
bool planner_list_jobs(struct planner *planner);

/* A job that PBS would not move there does not hold up the others. `queue` may be "". */
bool planner_move_jobs(struct planner *planner, const struct pbs_queued *jobs, size_t count,
                       const char *queue);

/* Refuses if a piece has a job. */
bool planner_spare_jobs(struct planner *planner);

/* Moves the pieces' queued jobs into those of the wanted native. */
bool planner_pass_jobs(struct planner *planner);

/* Whether the piece has another part of its hosts, or other licences, than it should. */
bool planner_needs_remaking(const struct planner *planner, const struct piece *piece);

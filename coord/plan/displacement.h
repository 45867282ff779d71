/* Chooses the busy nodes that an urgent reservation takes. It has no side effects.
 *
 * A job loses all its work with any one of its nodes, so nodes that run the same jobs count
 * together, as one victim. Lost work always weighs more than taking nodes from reservations. */
#pragma once

#include "plan/calendar.h"

struct victims {
    Victim **items;
    nodeset **nodes;   /* of each */
    nodeset *reserved; /* those of all their nodes that an ordinary reservation has */
    size_t count;
};

/* The node-seconds of work that the job has done by then. */
uint64_t displacement_lost_work(const struct machine *machine, const struct occupant *job,
                                int64_t moment);

/* Divides `nodes` into victims. `occupants` are the jobs and claims that would be displaced, and
 * `moment` is when. */
struct victims displacement_victims(struct arena *arena, const struct machine *machine,
                                    struct occupants occupants, const nodeset *nodes,
                                    int64_t moment);

/* Returns how many nodes to take of each victim, so that `wanted` nodes do the least harm. Beyond
 * 256 nodes it is an approximation. Returns NULL if there are too few. */
uint32_t *displacement_choose(struct arena *arena, Victim *const *victims, size_t count,
                              uint32_t wanted);

/* The nodes of that choice; NULL if there are too few. */
nodeset *displacement_pick(struct arena *arena, struct victims victims, uint32_t wanted);

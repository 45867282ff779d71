/* Chooses the queues for a shard that is booked by count. It has no side effects.
 *
 * The shard stays in one queue with the nodes that it has. Failing that, it moves to another queue,
 * if it has no jobs. Only then does it take nodes of several queues. */
#pragma once

#include "plan/vacancy.h"

/* Which nodes a want accepts. The numbers are part of the protocol. */
enum strictness {
    STRICTNESS_NONE = 0,
    STRICTNESS_ONE_QUEUE = 1,
    STRICTNESS_PLAIN = 2, /* one queue, and no special nodes */
    STRICTNESS_LIKE = 3,  /* the shard's own queues, and nodes as good as those that it loses */
};

/* Fills in the offer's tiers, and what it has under each strictness. */
void shape_offer(struct arena *arena, const struct view *view, const Want *want,
                 const struct vacancy *vacancy, SlotOffer *offer);

/* The want's count of nodes; NULL if there are too few under its strictness. Victims come last. */
nodeset *shape_pick(struct arena *arena, const struct view *view, const Want *want,
                    const struct vacancy *vacancy);

/* Takes from the vacancy the nodes on which the reservation's own jobs run. Of those that the slot
 * has, it takes only as many as like nodes are free for. */
void shape_give_up_busy(struct arena *arena, const struct view *view, const Want *want,
                        struct vacancy *vacancy);

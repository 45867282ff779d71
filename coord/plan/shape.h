/* The ways in which a shard by count can lie in a partition's queues, the best first. Pure.
 *
 * It stays in one queue with the nodes that it has. Failing that it moves to another queue, if no
 * job holds it back. Only then does it take nodes of several. */
#pragma once

#include "plan/vacancy.h"

/* What a want settles for. The numbers are part of the protocol. */
enum strictness {
    STRICTNESS_NONE = 0,
    STRICTNESS_ONE_QUEUE = 1,
    STRICTNESS_PLAIN = 2, /* one queue, and no special nodes */
    STRICTNESS_LIKE = 3,  /* the shard's own queues, and nodes as good as those that it loses */
};

/* Fills in the offer's tiers, and what it has under each strictness. */
void shape_offer(struct arena *arena, const struct view *view, const Want *want,
                 const struct vacancy *vacancy, SlotOffer *offer);

/* The want's count of nodes; NULL if there are too few under its strictness. */
nodeset *shape_pick(struct arena *arena, const struct view *view, const Want *want,
                    const struct vacancy *vacancy);

/* Counts how a partition's nodes are used at each moment of a period. It has no side effects. */
#pragma once

#include "plan/vacancy.h"

/* For the nodes of the queue, or all if that is "". A node is free just if vacancy_find would give
 * it to a plain booking of that moment. Reads about `page` occupants beyond those at the start, and
 * sets `until` to how far it got, which is after the start. */
Occupancy *occupancy_steps_find(struct arena *arena, const struct view *view, const char *queue,
                                int64_t start, int64_t end, size_t page);

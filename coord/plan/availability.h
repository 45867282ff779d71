/* Computes how many nodes of a partition are free for each possible start of a window. It has no
 * side effects. */
#pragma once

#include "plan/vacancy.h"

/* Counts the nodes that are free under the want's strictness for a window of its length, for each
 * start from its own on, up to `before` unless that is 0. Reads about `page` occupants beyond those
 * of the first window, and sets `until` to how far it got. */
Availability *availability_find(struct arena *arena, const struct view *view, const Want *want,
                                int64_t before, size_t page);

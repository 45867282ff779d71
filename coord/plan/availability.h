/* How the free nodes of a partition change as a window's start moves on. Pure. */
#pragma once

#include "plan/vacancy.h"

/* How many nodes are free under the want's strictness for a window of its length, for each start
 * from its own on. Looks at about `page` occupants beyond those of the first window; `until` says
 * how far that got. */
Availability *availability_find(struct arena *arena, const struct view *view, const Want *want,
                                size_t page);

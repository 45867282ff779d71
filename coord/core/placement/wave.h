/* Chooses whom a booking asks first at a site of many partitions. */
#pragma once

#include "placement/plans.h"

/* Returns those of the candidates that would take the booking if the site were empty, and as many
 * again. Sets `parts` to the number that it would then need: no placement can need fewer. If asking
 * some first would gain nothing, it returns them all and sets `parts` to 0. */
struct words wave_choose(const struct booking *booking, struct words candidates, size_t *parts);

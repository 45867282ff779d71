/* What the page, `watch` and the metrics read: the reservations of a period, how the nodes are used
 * in it, what has changed, and the tallies. */
#pragma once

#include "sim/world.h"

/* One of them, for a period near the record's. */
Request *views_draw_request(struct world *world, const Record *record);

/* Once all is in agreement: asks the host for each, and compares them with the disks. */
void views_check(struct world *world, struct host *host);

/* What the web page reads: the reservations of a period, and how the nodes are used in it. */
#pragma once

#include "sim/world.h"

/* One of the two, for a period near the record's. */
Request *views_draw_request(struct world *world, const Record *record);

/* Once all is in agreement: asks the host for both, and compares them with the disks. */
void views_check(struct world *world, struct host *host);

/* How the nodes of the site are used over a period. */
#pragma once

#include "client/client.h"

/* Reads all pages. A partition that falls silent between two is named as silent, and its steps end
 * early. One of an earlier release has an error in place of steps. */
Reply *client_occupancy(const struct client *client, struct arena *arena, OccupancyQuery query);

/* Asks what was reserved, and what was used. */
#pragma once

#include "client/client.h"

/* The reply names the peers that gave no answer. view/usage.h gives the detail for a grouping. */
Reply *client_usage(const struct client *client, struct arena *arena, int64_t start, int64_t end,
                    UsageQuery__Detail detail);

/* Asks how busy a reservation is, and returns a reply with a job report from each partition.
 * Returns NULL if the question fails, or it is neither running nor coming maintenance. */
Reply *client_activity(const struct client *client, struct arena *arena, const Record *record,
                       int64_t now);

/* The groups and accounts of the users that a filter names. */
#pragma once

#include "client/client.h"

/* Sets the filter's members, so that reservations for those groups and accounts pass too. It asks
 * for accounts only if some of the records are for accounts alone. Returns the partitions whose
 * accounts are missing. */
struct words client_resolve_members(const struct client *client, struct arena *arena,
                                    struct record_filter *filter, struct records records);

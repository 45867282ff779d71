/* An index of entries by the self-service user who booked them, so that max_active can be checked
 * without a scan. */
#pragma once

#include "partition/state.h"

/* Indexes the entry under `user`, which is copied. NULL takes the entry out of the index. */
void bookers_index(struct core *core, struct entry *entry, const char *user);

/* Counts the user's windows that have a held or committed claim here and have not ended. */
uint64_t bookers_count_windows(struct core *core, const char *user);

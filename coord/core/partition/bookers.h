/* Which entries have claims here for which self-service user, so that their windows can be counted.
 */
#pragma once

#include "partition/state.h"

/* NULL takes the entry out of the index. */
void bookers_file(struct core *core, struct entry *entry, const char *user);

/* The user's windows that have claims here, held or committed, and have not ended. */
uint64_t bookers_count_windows(struct core *core, const char *user);

/* Checking a peer's store file, and putting a backup in its place. These calls block, and fork. */
#pragma once

#include "config/config.h"
#include "storage/store.h"

struct store_summary {
    const char *partition; /* that the store belongs to */
    Bytes identity;
    size_t items;
};

/* Checks a store file by loading it into a core, as resvd would. The summary lives in the arena. */
bool backup_inspect(struct arena *arena, const char *file, enum store_use use,
                    struct store_summary *summary, struct error *error);

/* Replaces the peer's store with the backup, or if that is NULL with an empty one. `identity` is
 * from the backup's summary. *aside is the new name of the old store file; NULL if there was none.
 */
bool backup_restore(struct arena *arena, const struct config *config, const char *backup,
                    Bytes identity, const char **aside, struct error *error);

/* A peer's state on disk: keys and values in LMDB, each with a checksum. These calls block. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

#define STORE_FORMAT 3

struct store;

/* Locks the folder, creates a store in it if there is none, and checks it. One that is damaged,
 * newer or in use is refused and left untouched. Forks, so call it before starting threads.
 * The caller owns the result; NULL on failure. Close accepts NULL. */
struct store *store_open(const char *folder, struct error *error);
void store_close(struct store *store);

/* Returning false stops the walk. Key and value are borrowed. */
typedef bool store_visit_fn(void *context, const char *key, Bytes value, struct error *error);

/* Every item, in the order of the keys. */
bool store_each(struct store *store, store_visit_fn *visit, void *context, struct error *error);

/* All of the batch is on disk when this returns true, and none of it otherwise. One call at a time.
 */
bool store_write(struct store *store, const Batch *batch, struct error *error);

enum store_use {
    STORE_LIVE, /* a daemon may be writing it */
    STORE_STOPPED,
    STORE_BACKUP, /* it need not have its own last write */
};

/* Checks a store file and, if `visit` is not NULL, walks it. Changes nothing. Forks. */
bool store_inspect(const char *file, enum store_use use, store_visit_fn *visit, void *context,
                   struct error *error);

/* Writes a consistent, synced copy of a store file to `copy`, which must not exist. */
bool store_copy(const char *file, bool live, const char *copy, struct error *error);

/* The store file in a data folder. */
char *store_file(struct arena *arena, const char *folder);

/* Whether a process has the folder's store open. */
bool store_is_in_use(const char *folder);

/* Puts a copy of `backup` (or, if NULL, an empty store) with `marks` applied in place of the
 * folder's store. The old file, if any, is renamed to `aside`. The new one belongs to the folder's
 * owner. */
bool store_replace(const char *folder, const char *backup, const Batch *marks, const char *aside,
                   struct error *error);

/* Checks LMDB's two meta pages against each other, since they have no checksums. LMDB opens the one
 * with the higher transaction number, so one wrong bit can silently take a store back a write. */
#pragma once

#include <lmdb.h>
#include <stdbool.h>

/* Whether the transaction shows the file's last write. No other process may be writing. */
bool meta_pages_agree(MDB_env *env, MDB_txn *txn);

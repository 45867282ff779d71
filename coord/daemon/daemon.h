/* Runs resvd, which connects the core to the store, the network, the scheduler, hooks and
 * clients. */
#pragma once

#include "config/config.h"

/* Reads and checks the configuration, the cluster file and the key. The caller owns the result,
 * which is NULL on failure. With `may_wait`, a scheduler's own configuration file that is missing
 * is waited for, since it may be on a file system that is not mounted yet. */
struct config *daemon_read_config(const char *file, bool may_wait, struct key_pair *keys,
                                  struct error *error);

/* Takes ownership of the configuration, and serves until SIGTERM or SIGINT. Returns false if it
 * could not start. */
bool daemon_run(struct config *config, const struct key_pair *keys, struct error *error);

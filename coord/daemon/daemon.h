/* resvd: the core, wired to the store, the network, the scheduler, hooks and clients. */
#pragma once

#include "config/config.h"

/* The configuration with its cluster file and key, all checked. The caller owns it; NULL on
 * failure. */
struct config *daemon_read_config(const char *file, struct key_pair *keys, struct error *error);

/* Takes over the configuration, and serves until SIGTERM or SIGINT. False if it could not start. */
bool daemon_run(struct config *config, const struct key_pair *keys, struct error *error);

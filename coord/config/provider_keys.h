/* The "provider" of a pool. */
#pragma once

#include "config/config.h"

/* Fills in the pool's provider, and what the core must know of it. The pool has its name already.
 */
void provider_keys_read(struct config *config, struct value item, Pool *pool);

/* Requests as a client would send them, from an operator. They live in the world's arena. */
#pragma once

#include "sim/world.h"

/* `start` is in seconds since the world began. Each has a name of its own, which is also its key.
 */
Request *request_create(struct world *world, uint32_t nodes, int64_t start, int64_t length);

/* Adds a share in place of the count: `count` nodes in that partition, or else `hosts`. */
Share *request_add_share(struct world *world, Need *need, const char *partition, uint32_t count,
                         const char *hosts);

/* Changes nothing but the reason, which it makes unique, until the caller edits it. */
Request *request_alter(struct world *world, const Record *record);

Request *request_delete(struct world *world, const char *id);
Request *request_read(struct world *world, Request__BodyCase body, const char *id);

/* A patch, with a retry key of its own. */
Request *request_extend(struct world *world, const char *id, int64_t seconds);

/* What a path leads to. docs/monitoring.md lists them. */
#pragma once

#include "client/client.h"
#include "web/parameters.h"

struct answer {
    unsigned status;
    const char *type, *body;
    const char *lacks; /* why the body may be incomplete; NULL if it is whole */
};

/* The body is NULL unless the path is one of the page's files. */
struct answer route_file(const char *path);

/* Asks resvd, and so blocks. `peer` is the one that the client talks to. The answer lives in the
 * arena. */
struct answer route_query(const struct client *client, const char *peer, struct arena *arena,
                          const char *path, struct raw_parameters raw);

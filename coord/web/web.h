/* The read-only HTTP server: libmicrohttpd, on threads of its own.
 *
 * It is a client of resvd like any other, through the socket, and shares no state with the loop. So
 * a long list never holds up the loop. Its client sends only requests that read. */
#pragma once

#include "base/error.h"

/* All are copied. */
struct web_config {
    const char *address; /* HOST:PORT */
    const char *socket, *config_file, *peer;
};

/* It lives as long as the process. NULL on failure. */
struct web *web_create(const struct web_config *config, struct error *error);

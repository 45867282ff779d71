/* The HTTP server: libmicrohttpd, on threads of its own.
 *
 * It is a client of resvd like any other, through the socket, and shares no state with the loop. So
 * a long list never holds up the loop. It tells resvd whom it has signed in, and resvd decides what
 * they may do. */
#pragma once

#include "config/config.h"

/* It copies what it needs, and lives as long as the process. NULL on failure. */
struct web *web_create(const struct config *config, struct error *error);

/* Takes in the settings that a reload can change. */
void web_configure(struct web *web, const struct config *config);

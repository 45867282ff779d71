/* The read-only HTTP server: libmicrohttpd on the loop.
 *
 * Whatever takes work is answered by running the resv that is beside resvd. So a route gives
 * exactly what its command prints, and a long list never holds up the loop. */
#pragma once

#include <uv.h>

#include "base/error.h"

/* It lives as long as the process. NULL on failure. Copies the texts. */
struct web *web_create(uv_loop_t *loop, const char *address, const char *config_file,
                       struct error *error);

/* Runs a health check, or its prepare or cleanup action, for one node. Each is a command, or HTTP
 * requests on a Unix socket. */
#pragma once

#include "config/config.h"
#include "http/http.h"

/* `failure` is NULL if it passed. Both are borrowed. */
typedef void probes_done_fn(void *context, const Probe *probe, const char *failure);

/* It lives as long as the process. */
struct probes *probes_create(uv_loop_t *loop, struct http *http);
void probes_stop(struct probes *probes);

/* Takes a packed Probe, and copies what it needs. `done` is never called from within this. */
void probes_run(struct probes *probes, const struct config *config, Bytes probe,
                probes_done_fn *done, void *context);

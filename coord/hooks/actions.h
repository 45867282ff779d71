/* Runs the site's action for one node of a rolling update. */
#pragma once

#include "hooks/probes.h"

/* It lives as long as the process. Its commands are not killed when that ends, since an action that
 * is cut short may leave its node broken. */
struct actions *actions_create(uv_loop_t *loop);

/* Copies what it needs. If an earlier daemon's action for the node still runs, it waits for that
 * first. `done` is never called from within this. */
void actions_run(struct actions *actions, const struct config *config, const Probe *probe,
                 probes_done_fn *done, void *context);

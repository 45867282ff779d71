/* Looking after nodes rather than reservations. Every second, and whenever something changes, the
 * health checks and the pools go through their nodes. */
#pragma once

#include "runtime/context.h"

void node_controller_create(struct core *core);
void node_controller_destroy(struct core *core);

/* Takes over the pools and checks of the configuration. */
void node_controller_configure(struct core *core);

void node_controller_on_op_done(struct core *core, const struct event *event);

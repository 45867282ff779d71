/* The layer that manages nodes rather than reservations. The health checks and the pools review
 * their nodes every second, and whenever something changes. */
#pragma once

#include "runtime/context.h"

void node_controller_create(struct core *core);
void node_controller_destroy(struct core *core);

/* Applies the pools and checks of the configuration. */
void node_controller_configure(struct core *core);

void node_controller_on_op_done(struct core *core, const struct event *event);

/* Claims have changed, or the scheduler has been polled. */
void node_controller_on_change(struct core *core);

/* The lowest layer of the core. It creates the core, and begins and ends each step. */
#pragma once

#include "runtime/hooks.h"

/* Creates a core with no other layer yet. Borrows the hooks, and copies the configuration. */
struct core *runtime_create(const struct core_config *config, uint64_t seed,
                            const struct runtime_hooks *hooks);
void runtime_configure(struct core *core, const struct core_config *config);

/* All tasks must have ended, and all entries must be gone. */
void runtime_destroy(struct core *core);

/* Empties the step's arena, and sets the clock. Loading passes NULL, which leaves the clock as it
 * is. */
void runtime_begin_step(struct core *core, const struct event *event);

/* Hands the messages of an envelope to the hooks. What does not decode is dropped. */
void runtime_on_envelope(struct core *core, const char *sender, Bytes bytes);

/* Runs some of the timers and reviews that are due, and returns the effects that may leave. */
struct effects runtime_end_step(struct core *core);

/* When the next step is due, on the monotonic clock. */
int64_t runtime_wake_at(const struct core *core);

const uint64_t *runtime_paths(const struct core *core);
struct shell_figures runtime_figures(const struct core *core);

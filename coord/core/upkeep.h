/* Looking after nodes rather than reservations: every second, and whenever something changes, the
 * cloud's and the health checks' reconcilers go through their nodes. The steps that they ask of the
 * scheduler are batched here, and rest only on a look that began after the last batch. */
#pragma once

#include "core/state.h"

/* Does nothing if there are neither pools nor checks. */
void upkeep_soon(struct core *core);

/* Whether the last look at the scheduler shows the effect of every step on nodes. */
bool upkeep_is_current(const struct core *core);

/* Distrusts the looks that began before now, and takes another. */
void upkeep_look_again(struct core *core);

/* For the reconcilers, while the look is current. `detail` is the reason or the address, or NULL.
 */
void upkeep_step(struct core *core, NodeOp__Action action, const char *node, const char *detail);

void upkeep_on_step_done(struct core *core, const struct event *event);

/* While the peer observes: adds the steps that it would take, until there are `limit` lines. */
void upkeep_list_would(struct core *core, struct words *lines, size_t limit);

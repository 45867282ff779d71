/* The liveness checks: what must hold once faults have stopped for long enough. Each returns NULL
 * if it holds, and otherwise says what is wrong. */
#pragma once

#include "sim/world.h"

/* Every request is answered. Calendars and schedulers hold exactly what the newest records say,
 * each record has a whole jury and an owner, its events have run, and it is degraded only for a
 * reason. */
const char *settled_in_agreement(struct world *world);

/* No disk has an entry, and no scheduler a native. */
const char *settled_empty(struct world *world);

/* The ids that are live on some disk. */
struct words settled_live_ids(struct world *world);

/* NULL unless a reservation that is not degraded has lacked cloud nodes of the host since then. */
const char *settled_running_problem(struct world *world, struct host *host, int64_t since_ms);

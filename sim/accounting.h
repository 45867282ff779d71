/* Models queues and users, on a host that has queues.
 *
 * The first four nodes are in "main", which is the default. The next two have GPUs and are in
 * "gpu", and the rest are in "condo", which is closed to bob. On every second host bob cannot run
 * jobs at all. No scheduler knows the user "nobody". */
#pragma once

#include "sim/world.h"

/* Splits the inventory's groups by queue. */
void accounting_add_queues(struct arena *arena, const struct host *host, Inventory *inventory);

bool accounting_refuses(const struct host *host, const char *user);

void accounting_admit(struct host *host, uint64_t ticket, const Access *access, const char *booker);

/* NULL if the users can run jobs on all of the shard's nodes, through the queues that it names. */
const char *accounting_problem(const struct host *host, const Record *record, const Shard *shard);

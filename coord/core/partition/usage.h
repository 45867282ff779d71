/* What each account has had of this partition, day by day. A claim is charged when it is dropped,
 * in the same write, so the figures outlast the history and follow every change. */
#pragma once

#include "runtime/context.h"

struct claim;

/* For the time from its commit or its start up to now or its end. */
void usage_charge(struct core *core, const struct claim *claim);

/* The days that begin in the period, with the claims that still stand. */
void usage_report(struct core *core, const Period *period, Reply *reply);

bool usage_load(struct core *core, const char *name, Bytes value);
void usage_destroy(struct core *core);

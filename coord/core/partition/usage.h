/* Each account's usage of this partition, day by day. A claim is charged in the same write that
 * drops it, so the figures outlast the history and follow every change. */
#pragma once

#include "runtime/context.h"

struct claim;

/* Charges the time from the claim's commit or start, whichever is later, up to now or its end. */
void usage_charge(struct core *core, const struct claim *claim);

/* Reports the days that begin in the period, including the claims that are not charged yet. */
void usage_report(struct core *core, const UsageQuery *period, Reply *reply);

bool usage_load(struct core *core, const char *name, Bytes value);
void usage_destroy(struct core *core);

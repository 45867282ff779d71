/* Checks a placed booking against the budgets: that of the peer that was asked, over all
 * partitions, and that of each partition that gives nodes, over its own. */
#pragma once

#include "placement/plans.h"

bool budget_check_is_needed(const struct booking *booking);

/* Asks every partition what the payers have. Becomes the booking's child, and never calls `done`
 * from within this. `id` is "" if the booking has no claims yet. The refusal is NULL if the budgets
 * hold. */
void budget_check_start(struct booking *booking, const char *id,
                        void (*done)(struct booking *booking, const Reply *refusal));

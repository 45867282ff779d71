/* Predicts what would become of the reservations that maintenance overlaps. */
#pragma once

#include "placement/plans.h"

/* Asks every partition whether the reservations that can move would find nodes, and fills in the
 * outcome of each of the booking's impacts. */
void maintenance_impact_start(struct booking *booking, void (*done)(struct booking *booking));

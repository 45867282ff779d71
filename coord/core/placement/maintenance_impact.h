/* What would become of the reservations that maintenance falls on. */
#pragma once

#include "placement/plans.h"

/* At the issuer: asks every partition whether the reservations that can move would find nodes. */
void maintenance_impact_start(struct booking *booking, void (*done)(struct booking *booking));

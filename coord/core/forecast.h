/* What maintenance falls on, and what would become of it. */
#pragma once

#include "core/booking.h"

/* In a partition: adds the reservations and running jobs on these nodes in this window. */
void forecast_find_hits(struct core *core, int64_t start, int64_t end, const nodeset *nodes,
                        Held *held);

/* At the issuer: asks every partition whether the reservations that can move would find nodes. */
void forecast_outcomes(struct booking *booking, void (*done)(struct booking *booking));

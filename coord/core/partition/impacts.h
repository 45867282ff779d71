/* Lists the jobs and reservations that maintenance or an urgent reservation lies on top of. */
#pragma once

#include "plan/calendar.h"
#include "runtime/context.h"

/* Adds them to the answer, in `arena`. Does nothing for an ordinary claim. */
void impacts_find(struct core *core, struct arena *arena, const struct occupant *over,
                  Eviction eviction, Held *held);

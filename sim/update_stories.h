/* Stories about maintenance that follows the work. */
#pragma once

#include "sim/world.h"

void an_update_goes_on_after_any_crash(struct world *world);
void an_update_waits_for_jobs_and_reservations(struct world *world);
void an_update_stops_when_nodes_fail(struct world *world);
void a_held_node_returns_only_by_a_persons_word(struct world *world);
void maintenance_starts_when_the_jobs_have_ended(struct world *world);

/* Stories of the ways in which resv spares schedulers and peers. stories.c has the site for each.
 */
#pragma once

#include "sim/world.h"

void a_quiet_large_cluster_is_only_checked(struct world *world);
void an_old_poll_refuses_no_booking(struct world *world);
void a_job_since_the_last_poll_keeps_its_nodes(struct world *world);
void a_wave_splits_no_more_than_needed(struct world *world);

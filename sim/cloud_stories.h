/* Scripted stories about cloud nodes. */
#pragma once

#include "sim/world.h"

void back_to_back_reservations_share_instances(struct world *world);
void rare_polls_lose_no_instance_to_the_idle_limit(struct world *world);
void an_instance_stays_until_its_job_has_ended(struct world *world);
void a_pool_without_capacity_is_repaired_elsewhere(struct world *world);
void a_failing_listing_degrades_and_is_repaired(struct world *world);
void a_pool_that_never_boots_stops_until_a_reload(struct world *world);
void a_removed_pool_degrades_its_bookings(struct world *world);
void reserved_capacity_outlasts_a_full_cloud_and_goes_back(struct world *world);
void a_batch_is_started_once_whenever_the_daemon_crashes(struct world *world);

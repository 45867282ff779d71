/* Scripted stories about shares, licences and urgent reservations. */
#pragma once

#include "sim/world.h"

void shares_are_packed_and_never_overbooked(struct world *world);
void a_share_changes_its_cores_and_keeps_its_queued_jobs(struct world *world);
void a_share_that_comes_back_under_its_old_name_is_removed(struct world *world);
void licenses_are_booked_in_all_partitions_or_in_none(struct world *world);
void a_running_reservation_does_not_follow_its_licenses(struct world *world);
void urgent_work_ends_jobs_only_after_the_commit(struct world *world);
void busy_nodes_are_replaced_as_far_as_others_are_free(struct world *world);
void floating_maintenance_outlasts_its_window_and_a_lost_disk(struct world *world);

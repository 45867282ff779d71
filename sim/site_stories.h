/* Stories of schedulers as sites run them: queues, users, queued jobs, and people who use the
 * scheduler's own commands. stories.c has the site for each. */
#pragma once

#include "sim/world.h"

void a_shard_uses_only_queues_open_to_its_user(struct world *world);
void a_split_is_the_last_resort(struct world *world);
void a_short_outage_reshapes_nothing_far_ahead(struct world *world);
void queued_jobs_and_the_name_go_on_to_the_next_occurrence(struct world *world);
void a_job_waits_again_for_a_first_occurrence_that_is_put_back(struct world *world);
void a_job_keeps_its_nodes_for_as_long_as_it_may_overrun(struct world *world);
void only_a_default_time_limit_is_fitted_to_the_reservation(struct world *world);
void a_reused_name_is_foreign(struct world *world);
void a_native_that_cannot_be_removed_stays_its_own(struct world *world);
void a_rename_that_is_stuck_leaves_no_cover(struct world *world);
void a_restart_brings_back_no_name_that_is_long_gone(struct world *world);
void maintenance_may_be_extended_by_hand_to_its_former_end(struct world *world);
void maintenance_that_is_moved_later_by_hand_is_put_back(struct world *world);
void maintenance_is_extended_without_its_owner(struct world *world);
void undone_changes_are_in_the_history(struct world *world);
void the_scheduler_is_newer_than_the_backup(struct world *world);

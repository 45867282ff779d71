/* Stories of what goes wrong around a peer: a wrong clock, an old or lost disk, and overload.
 * stories.c has the site for each. */
#pragma once

#include "sim/world.h"

void a_wrong_clock_ends_nothing(struct world *world);
void a_peer_may_start_with_a_wrong_clock(struct world *world);
void a_wrong_clock_destroys_no_instance(struct world *world);
void clocks_that_are_set_right_are_accepted(struct world *world);
void a_lone_peer_accepts_its_clock_in_the_end(struct world *world);
void jurors_refuse_what_their_clocks_contradict(struct world *world);

void an_old_disk_books_nothing_twice(struct world *world);
void what_an_old_disk_booked_alone_is_repaired(struct world *world);
void an_issuer_with_an_old_disk_hears_of_the_deletion(struct world *world);
void an_old_disk_does_not_vote(struct world *world);

void a_resumed_machine_finds_its_store_old(struct world *world);
void the_last_juror_carries_on(struct world *world);

void a_lost_claim_is_made_again_beside_a_retired_shard(struct world *world);

void a_slow_peer_is_soon_not_taken_for_dead(struct world *world);
void heavy_requests_take_turns(struct world *world);
void only_repairs_that_could_work_are_retried(struct world *world);
void a_failed_expansion_is_tried_again(struct world *world);

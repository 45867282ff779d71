/* Stories about requests, and about limits that two bookings race for. */
#pragma once

#include "sim/world.h"

void a_request_approved_twice_is_booked_once(struct world *world);
void an_approval_survives_a_crash_at_any_step(struct world *world);
void a_request_outlives_its_issuer_and_lapses(struct world *world);
void two_bookings_cannot_share_a_budget(struct world *world);
void bookings_together_keep_to_the_share(struct world *world);
void a_booking_needs_the_least_notice(struct world *world);

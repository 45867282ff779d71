/* Explains why a booking failed, partition by partition, and suggests what would work. */
#pragma once

#include "placement/plans.h"

/* `earliest` is a start that fits, or 0. */
Reply *refusal_explain(const struct booking *booking, int64_t earliest);

/* One line on a plan that failed, in the step's arena. */
char *refusal_of_plan(const struct booking *booking, const struct slot_plan *plan);

/* Whether too few nodes pass the plan's filter, so that it fits at no time. */
bool refusal_is_hopeless(const struct booking *booking, const struct slot_plan *plan);

/* Writes into the draft's slots why those that could not be placed have no nodes. */
void refusal_note_missed(const struct booking *booking, Record *draft);

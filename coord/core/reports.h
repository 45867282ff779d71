/* What a peer says about itself: its records, its status, its nodes, and a reservation's jobs. */
#pragma once

#include "core/state.h"

void reports_on_local(struct core *core, struct peer *from, const Message *message);

/* The same, once the scheduler has been looked at. */
void reports_answer(struct core *core, struct peer *from, const Message *message);

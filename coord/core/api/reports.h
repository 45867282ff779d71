/* What a peer says about itself: its records, its status, its nodes, and a reservation's jobs. */
#pragma once

#include "runtime/peers.h"

void reports_on_local(struct core *core, const struct peer *from, const Message *message);

/* This peer's own part of a read: its records, its status, its nodes, or a reservation's jobs. */
#pragma once

#include "runtime/peers.h"

void reports_on_local(struct core *core, const struct peer *from, const Message *message);

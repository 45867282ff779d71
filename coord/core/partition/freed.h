/* Tells the owners whose repairs wait for nodes in which periods some may have come free. */
#pragma once

#include "plan/calendar.h"
#include "runtime/peers.h"

/* The subscription ends once no peer has subscribed for a long time. */
void freed_subscribe(struct core *core, const struct peer *peer);

/* Whether a repair has lately been waiting for nodes. */
bool freed_is_awaited(const struct core *core);

/* For an occupant that has left the calendar. */
void freed_note(struct core *core, const struct occupant *occupant);

/* For nodes that may have come free at any time. */
void freed_note_all_times(struct core *core);

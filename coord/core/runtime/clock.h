/* This peer's time. DESIGN.md, "Time".
 *
 * It runs on the monotonic clock, and follows the host's clock only in steps of a few seconds. It
 * makes a larger step only if most of the clocks that it can read lie that way. */
#pragma once

#include "runtime/peers.h"

/* Sets core->clock for a step. The first call goes on from the time in the store. */
void clock_advance(struct core *core, const struct event *event);

/* Takes the reading of a peer's clock from its answer to a ping. */
void clock_on_pong(struct core *core, const struct peer *from, const Message *message);

/* Whether the moment has come by the host's clock or by this peer's time, but not by both. */
bool clock_disputes(const struct core *core, int64_t moment);

/* Whether another peer's time is too far ahead of this one's to be a small error. */
bool clock_is_behind(const struct core *core, int64_t other_now);

/* Whether the host's clock is known to be wrong, and a client that says `client_now` has read it.
 */
bool clock_has_misled(const struct core *core, int64_t client_now);

/* Logs, now and then, that this peer has refused to go by the other's time. */
void clock_note_contradiction(struct core *core, const struct peer *other, int64_t other_now);

/* Say why the host's clock is not believed, and how it has jumped within the last day. Both give ""
 * if there is nothing to say, and live in the step's arena. */
char *clock_trouble(struct core *core);
char *clock_last_jump(struct core *core);

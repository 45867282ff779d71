/* The one way in. Nothing is done for a request until it has passed, in this order:
 *
 *   rights.h    who may ask for that at all
 *   validate.h  whether it is well formed and within its bounds
 *   for a change: its record is found, and a patch is applied to it; both checks then see the
 * result rights.h    this peer's limits for self-service validate.h  whether the occurrences are
 * those of the rule this peer's admit hook
 *
 * A partition applies its own rules to its nodes when it is asked for them: partition/guard.h. */
#pragma once

#include "runtime/peers.h"

/* From a client of this peer. Copies the request, and answers it in the end. */
void door_on_request(struct core *core, uint64_t ticket, const Request *request);

/* A change from the peer that the client reached, whose word is taken only for who the caller is.
 */
void door_on_forward(struct core *core, const struct peer *from, const Message *message);

/* A read from that peer. */
void door_on_local(struct core *core, const struct peer *from, const Message *message);

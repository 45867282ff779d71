/* The single entry point for requests. Nothing is done for a request until it has passed these
 * checks, in this order:
 *
 * 1. The caller may make this kind of request (rights.h).
 * 2. The request is well-formed and within bounds (validate.h). For a change, the record is looked
 *    up and any patch is applied, and both checks then see the result.
 * 3. It is within this peer's self-service limits (rights.h).
 * 4. Its occurrences match its recurrence rule (validate.h).
 * 5. This peer's admit hook accepts it.
 *
 * On a private site the answer is then redacted (privacy.h). Each partition also applies its own
 * rules when it is asked for nodes: see partition/guard.h. */
#pragma once

#include "runtime/peers.h"

/* Handles a request from a client of this peer. Copies it, and replies when done. */
void door_on_request(struct core *core, uint64_t ticket, const Request *given);

/* Handles a change from the peer that the client reached. That peer is trusted only about who the
 * caller is. */
void door_on_forward(struct core *core, const struct peer *from, const Message *message);

/* Handles a read from the peer that the client reached. */
void door_on_local(struct core *core, const struct peer *from, const Message *message);

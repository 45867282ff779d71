/* The acceptor of Paxos. Its answers leave only after what they promise has been synced. */
#pragma once

#include "runtime/entry.h"
#include "runtime/peers.h"

/* Phase 1: promises to refuse lower ballots, and answers with the highest value that it has
 * accepted or learned. It stays silent if the proposer's time would end or begin that value early.
 */
void acceptor_on_prepare(struct core *core, const struct peer *from, const Message *message);

/* Phase 2: accepts the value unless it has promised a higher ballot. */
void acceptor_on_write(struct core *core, const struct peer *from, const Message *message);

/* Tells a reader what it has accepted, and what it knows to be chosen. */
void acceptor_on_query(struct core *core, const struct peer *from, const Message *message);

/* Refuses the ballots of earlier rounds from now on. Promising more than was asked is always safe.
 */
void acceptor_raise_promise(struct entry *entry, uint64_t round);

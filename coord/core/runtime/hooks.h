/* What the runtime asks of the layers above it. */
#pragma once

#include "runtime/entry.h"
#include "runtime/peers.h"

struct runtime_hooks {
    /* Lets each layer create its part of a new entry. */
    void (*on_new_entry)(struct entry *entry);
    void (*store_entry)(struct core *core, const struct entry *entry, StoredEntry *stored);
    void (*review_entry)(struct core *core, struct entry *entry);
    handler_fn *on_message;

    void (*on_peer_lost)(struct core *core, const struct peer *peer);
    /* The peer answers again, has restarted, or has a new store. `was_away` is false if only the
     * last is so. */
    void (*on_peer_back)(struct core *core, const struct peer *peer, bool was_away);
    /* This peer has found that its store is an old copy. */
    void (*on_new_incarnation)(struct core *core);
    /* The other peers have had their moment to answer this one's greeting. */
    void (*on_greeted)(struct core *core);
    /* The host's clock has jumped, or this peer's time has. */
    void (*on_time_changed)(struct core *core);

    /* Returns what the client may see of the reply. */
    const Reply *(*on_answer)(struct core *core, uint64_t ticket, const Reply *reply);
};

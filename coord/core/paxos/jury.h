/* Juries and quorums. A jury is the set of acceptors for one record, and a seat is one incarnation
 * of a peer in it. */
#pragma once

#include "runtime/peers.h"

/* The seats are borrowed. A joint record, written during a jury change, has both juries. */
struct juries {
    Seat **jury, **next_jury;
    size_t n_jury, n_next_jury;
};

/* These read and set the juries of any message that has the fields jury and next_jury. */
#define JURIES_OF(message) \
    ((struct juries){(message)->jury, (message)->next_jury, (message)->n_jury, \
                     (message)->n_next_jury})
#define JURIES_SET(message, juries) \
    (PB_SHARE(message, &(juries), jury), PB_SHARE(message, &(juries), next_jury))

struct juries juries_copy(struct arena *arena, struct juries juries);
bool juries_equal(struct juries a, struct juries b);

/* Whether juries from another peer are well-formed. */
bool juries_are_valid(struct juries juries);

/* Whether the peer's present incarnation has a seat. */
bool juries_have_seat(struct juries juries, const struct peer *peer);

/* Whether this peer is the only juror. */
bool juries_are_local(struct core *core, struct juries juries);

/* Whether every seat of either jury is gone for good. A quorum is then every peer of the site. */
bool juries_are_extinct(struct core *core, struct juries juries);

/* The peers to ask, in rank order, each once. */
struct words juries_members(struct core *core, struct juries juries);

struct vote {
    const struct peer *peer;
    uint64_t incarnation;
};

struct votes {
    struct vote *items;
    size_t count;
};

void votes_add(struct arena *arena, struct votes *votes, const struct peer *peer,
               uint64_t incarnation);
bool votes_have(const struct votes *votes, const struct peer *peer);

/* Whether the votes are a quorum: a majority of each jury or, if too few seats survive for that,
 * all the survivors. */
bool juries_have_quorum(struct core *core, struct juries juries, const struct votes *votes);

/* Whether the jurors that are up would make a quorum. */
bool juries_are_reachable(struct core *core, struct juries juries);

/* Returns the single jury that the record should have, in the step's arena. If its audience is one
 * peer, that peer is the jury. Otherwise the present jurors stay, and free seats go to the audience
 * and then to neighbours. If the record needs a full jury, they go to this peer and its neighbours.
 */
struct juries juries_wanted(struct core *core, const Record *record, struct words audience);

/* Returns the owner, or NULL if it has no valid seat or is not up. */
const struct peer *juries_live_owner(struct core *core, const Record *record);

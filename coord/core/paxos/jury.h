/* Who sits on a record's jury, and when enough of them have spoken. */
#pragma once

#include "runtime/peers.h"

/* Borrowed seats. In a joint record both juries count. */
struct juries {
    Seat **jury, **next_jury;
    size_t n_jury, n_next_jury;
};

/* From any message that has the fields jury and next_jury, and into one. */
#define JURIES_OF(message) \
    ((struct juries){(message)->jury, (message)->next_jury, (message)->n_jury, \
                     (message)->n_next_jury})
#define JURIES_SET(message, juries) \
    (PB_SHARE(message, &(juries), jury), PB_SHARE(message, &(juries), next_jury))

struct juries juries_copy(struct arena *arena, struct juries juries);
bool juries_equal(struct juries a, struct juries b);

/* Whether they came from another peer in a shape that can be used. */
bool juries_are_valid(struct juries juries);

/* Whether the peer's present incarnation has a seat. */
bool juries_seat(struct juries juries, const struct peer *peer);

/* Whether this peer decides alone. */
bool juries_are_local(struct core *core, struct juries juries);

/* Whether every seat of one jury is gone. The whole site then stands in for it. */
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

/* A majority of each jury. Where a majority of seats is gone for good, all the others. */
bool juries_agree(struct core *core, struct juries juries, const struct votes *votes);

/* Whether the jurors that are up would be enough. */
bool juries_are_reachable(struct core *core, struct juries juries);

/* The jury that the record should have, as a single jury in the step's arena: the one peer of its
 * audience, or else its present jurors, topped up from its audience and then with neighbours. */
struct juries juries_wanted(struct core *core, const Record *record, struct words audience);

/* NULL if the owner has no seat that counts, or is not up. */
const struct peer *juries_live_owner(struct core *core, const Record *record);

/* This partition's claims, and the one rule that commits and drops them. DESIGN.md, "The rule". */
#pragma once

#include "core/state.h"

/* Adds a held claim to the entry and the calendar. Copies the nodes. */
struct claim *claims_add(struct core *core, struct entry *entry, struct stamp stamp,
                         const Want *want, const nodeset *nodes);

void claims_learn(struct core *core, struct entry *entry, const Record *chosen);
void claims_drop_all(struct core *core, struct entry *entry);

/* The claim behind an occupant of the calendar, or NULL if it is none. */
struct claim *claim_of(const struct occupant *occupant);

static inline bool claim_is_committed(const struct claim *claim)
{
    return claim->occupant.use == USE_COMMITTED;
}

static inline struct words claim_queues(struct arena *arena, const struct claim *claim)
{
    return text_split(arena, text_or_empty(claim->queues), ",");
}

/* The shard as this partition sees it, trouble included. */
Shard *claim_to_shard(struct core *core, const struct claim *claim);

/* Where the record's shards here differ from that; NULL if nowhere. */
Trouble *claims_trouble(struct core *core, struct entry *entry, const Record *chosen);

/* Has the claims that this obstacle overlaps looked at again. */
void claims_review_under(struct core *core, const struct occupant *obstacle);

/* After these nodes came, went, failed or recovered. */
void claims_on_nodes_changed(struct core *core, const nodeset *changed);

StoredClaim *claims_to_stored(struct core *core, const struct claim *claim);
bool claims_load(struct core *core, struct entry *entry, const StoredClaim *stored);

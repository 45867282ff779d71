/* This partition's claims, and the one rule that commits and drops them. DESIGN.md, "The claim
 * rule". */
#pragma once

#include "partition/state.h"

/* Adds a held claim to the entry and the calendar. Copies the nodes. The want's amount must
 * be rounded already. */
struct claim *claims_add(struct core *core, struct entry *entry, struct stamp stamp,
                         const Want *want, const nodeset *nodes);

void claims_learn(struct core *core, struct entry *entry, const Record *chosen);
void claims_drop_all(struct core *core, struct entry *entry);

/* Queues a review of each committed claim that the obstacle overlaps. */
void claims_review_under(struct core *core, const struct occupant *obstacle);

/* Queues a review of each committed claim that has licences in that time. */
void claims_review_licensed(struct core *core, int64_t start, int64_t end);

/* Call this after nodes were added or removed, or have failed or recovered. */
void claims_on_nodes_changed(struct core *core, const nodeset *changed);

StoredClaim *claims_to_stored(struct core *core, const struct claim *claim);
bool claims_load(struct core *core, struct entry *entry, const StoredClaim *stored);

/* Returns the record's shard that names the claim, or NULL. */
const Shard *claims_find_shard(struct core *core, const Record *record, const struct claim *claim);

/* Whether a lost or old disk may have known more of the entry, which may be NULL: it has no claim
 * yet that this incarnation has made. */
bool claims_may_be_lost(const struct core *core, const struct entry *entry);

/* The committed claim of that slot; NULL if there is none. */
const struct occupant *claims_find_committed(struct core *core, const char *id, uint32_t slot);

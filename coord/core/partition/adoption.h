/* Adoption takes over a reservation that someone made directly in the scheduler. It keeps its name.
 *
 * The reservation is not touched until the claim is committed, so a create that fails leaves it as
 * it was. From then on each poll reports it under resv's tag, for as long as it exists. */
#pragma once

#include "runtime/entry.h"

struct adoption {
    struct link link;
    struct entry *entry;
    char name[];
};

/* Returns NULL if the reservation that the want names can be adopted, and otherwise the reason, in
 * the step's arena. */
char *adoption_check(struct core *core, const Want *want);

/* Returns the queue of the reservation to be adopted, if it has one. */
struct words adoption_queues(struct core *core, const Want *want);

/* Neither writes to the store. adoption_end does nothing if the entry has no adoption. */
void adoption_begin(struct core *core, struct entry *entry, const char *name);
void adoption_end(struct entry *entry);

/* Ends the adoption if the native is gone, since someone else may now use its name. */
void adoption_review(struct core *core, struct entry *entry, const Inventory *seen);

/* Returns a packed Inventory with the tag and name of each adopted native, in the step's arena. */
Bytes adoption_list(struct core *core);

/* Taking over a reservation that someone made in the scheduler. It keeps its name.
 *
 * Until the claim is committed it is not touched, so a create that fails leaves it as it was. From
 * then on each look reports it under the reservation's tag, for as long as it exists. */
#pragma once

#include "runtime/entry.h"

struct adoption {
    struct link link;
    struct entry *entry;
    char name[];
};

/* NULL if the want can adopt what it names; otherwise why not, in the step's arena. */
char *adoption_check(struct core *core, const Want *want);

/* The queue of the native that it adopts, if that has one. */
struct words adoption_queues(struct core *core, const Want *want);

/* These do not write to the store. End does nothing if the entry has none. */
void adoption_begin(struct core *core, struct entry *entry, const char *name);
void adoption_end(struct entry *entry);

/* Ends it if the native is gone, since its name may be given to another. */
void adoption_review(struct core *core, struct entry *entry, const Inventory *seen);

/* A packed Inventory with the tag and name of each, in the step's arena. */
Bytes adoption_list(struct core *core);

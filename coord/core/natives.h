/* The natives that an entry's claims call for, and the steps from what the scheduler has to those.
 */
#pragma once

#include "core/state.h"

struct move {
    Step *step;
    bool for_hold; /* it serves the held claims with this stamp; otherwise, what is committed */
    struct stamp stamp;
};

struct moves {
    struct move *items;
    size_t count;
    bool is_partial; /* some nodes must boot before they can join their native */
};

/* A committed claim has one native, open to the users. A held claim has a closed one under the same
 * name or, if other claims of the reservation cover part of it, closed side natives for the rest.
 * Removals come first, so that side natives make way before they are folded in. */
struct moves natives_plan(struct core *core, struct arena *arena, struct entry *entry,
                          const Inventory *have);

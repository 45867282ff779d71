/* Taking over reservations that others have made in a scheduler. */
#pragma once

#include "client/create.h"

/* Why one cannot be adopted, to follow its name, and the cure. Both are NULL if it can be. */
struct adopt_obstacle {
    const char *why, *cure;
};

struct adopt_obstacle adopt_find_obstacle(struct arena *arena, const Native *native);

struct adopt_request {
    const Reply *foreign; /* the answer to client_foreign */
    struct words names;   /* at least one NAME[@PARTITION]; several are joined into one */
    const Patch *patch;   /* a start, an end and details, in place of those that they have */
};

/* In the arena, as is what it adds to `warnings`. NULL comes with the reason in `failure`. */
Create *adopt_make_create(struct arena *arena, struct adopt_request request, int64_t now,
                          struct words *warnings, Failure *failure);

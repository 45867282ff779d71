/* The part of a vacancy that is about shared nodes. It has no side effects. */
#pragma once

#include "plan/vacancy.h"

/* What the slot has already. */
struct tenure {
    struct cover cover;
    const nodeset *keep;
    const nodeset *own;       /* the kept nodes that the cover has */
    const nodeset *must_stay; /* those of them that it cannot give up */
};

/* Takes from the vacancy the nodes on which `sharers` leave too little for its amount, and lists
 * the other shared ones as `packed`. */
void sharing_judge(struct arena *arena, const struct view *view, const Want *want,
                   const struct tenure *tenure, struct occupants sharers, struct vacancy *vacancy);

/* If the shared nodes alone are enough for the want, ranks them ahead of empty ones. */
void sharing_prefer_packed(struct arena *arena, const Want *want, struct vacancy *vacancy);

/* Finds the licences of a partition that a slot can have. With vacancy.h, this is what prevents
 * double booking (DESIGN.md, promise 1). It has no side effects. */
#pragma once

#include "plan/vacancy.h"

/* Lists as in counts.h, of the licences that the want names. They live in the arena. */
struct license_stock {
    char *free;  /* the slot's own included */
    char *hoped; /* the same, if undecided claims are dropped */
    char *all;   /* that it could have with an empty calendar */
    char *why;   /* who has the others, or why the scheduler cannot reserve any; may be "" */
};

struct license_stock license_stock_find(struct arena *arena, const struct view *view,
                                        const Want *want);

/* What is left of the wanted licences beside these occupants. */
char *license_stock_beside(struct arena *arena, const struct view *view, const Want *want,
                           struct occupants occupants);

/* What it takes to make the site's reservations match a set of declared ones. */
#pragma once

#include "client/create.h"

struct declaration {
    const char *origin; /* goes before a message about it */
    struct order order; /* with its name, the name of the set, and a start and an end */
    Spec *spec;         /* of that order */
};

struct declarations {
    const char *name;
    struct declaration *items;
    size_t count;
};

struct apply_step {
    enum apply_action {
        APPLY_DELETE,
        APPLY_ALTER,
        APPLY_CREATE,
    } action;
    const char *name;
    const char *origin;       /* "" for a delete */
    const Record *record;     /* NULL for a create */
    struct order order;       /* to book; for an alter, its patch is to be sent */
    struct words differences; /* for people */
};

struct apply_plan {
    struct apply_step *steps; /* in the order in which to take them */
    size_t count;
};

/* `list` must be whole. The plan lives in the arena. It never touches the reservation of a
 * stranger, whatever its name: only the caller's own, and for an operator those of operators. */
bool apply_make_plan(struct arena *arena, struct declarations all, const struct site_list *list,
                     int64_t now, struct apply_plan *plan, Failure *failure);

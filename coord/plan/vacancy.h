/* Which nodes of a partition a slot can have. This is what keeps promise 1. Pure. */
#pragma once

#include "plan/calendar.h"
#include "plan/fit.h"

/* One request's view of a partition. */
struct view {
    const struct machine *machine;
    const struct calendar *calendar;
    int64_t gap;    /* seconds kept free between two reservations on a node */
    const char *id; /* whose own claims are not in the way; "" for a new reservation */
    Kind kind;
    /* Whether a USE_WANTED occupant goes before this request. */
    bool (*yields_to)(const struct occupant *wanted, const void *context);
    const void *context;
    const Policy *policy; /* may be NULL */
};

struct vacancy {
    nodeset *eligible;  /* pass the filter, or are named */
    nodeset *free;      /* eligible and available, the keepable ones included */
    nodeset *undecided; /* would be free but for undecided claims and older rivals */
    nodeset *keepable;
    nodeset *sound;  /* keepable, and never reported as impaired */
    nodeset *pinned; /* kept nodes that run the reservation's jobs */
    struct occupants blockers;
    struct fit fit;
    const char *quota; /* NULL unless one keeps back nodes that are free */
};

struct vacancy vacancy_find(struct arena *arena, const struct view *view, const Want *want);

/* Why eligible nodes are not free: "R17.alpha has 12 until 10:00; n3 down". */
char *vacancy_explain(struct arena *arena, const struct view *view, const Want *want,
                      const struct vacancy *vacancy);

/* `count` of `free`, which must have that many: pinned nodes first, then kept ones, then tier by
 * tier their neighbours, then the smallest run that is long enough, or else the longest runs. */
nodeset *vacancy_pick(struct arena *arena, const struct vacancy *vacancy, const nodeset *free,
                      uint32_t count);

/* How many nodes are free for a window of the want's length, for each start from the want's on.
 * Looks at about `page` occupants beyond those of the first window; `until` says how far that got.
 */
Outlook *vacancy_outlook(struct arena *arena, const struct view *view, const Want *want,
                         size_t page);

/* Whether the want says which nodes, rather than how many. */
static inline bool want_is_named(const Want *want)
{
    return want->whole || want->hosts[0] || want->job[0];
}

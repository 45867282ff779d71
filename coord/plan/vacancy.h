/* Which nodes of a partition a slot can have. This is what keeps promise 1. Pure. */
#pragma once

#include "plan/calendar.h"
#include "plan/fit.h"
#include "plan/queues.h"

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
    const Policy *policy;       /* may be NULL */
    const Admission *admission; /* of its users; NULL if the nodes need suit no one */
    int64_t now;
    bool has_jobs; /* the slot has some here, so it stays in its queue */
};

bool view_owns(const struct view *view, const struct occupant *occupant);

/* The seconds that must stay free before and after the occupant. */
int64_t view_gap_around(const struct view *view, const struct occupant *occupant);

struct vacancy {
    nodeset *eligible;  /* pass the filter, or are named */
    nodeset *free;      /* eligible and available, the keepable ones included */
    nodeset *undecided; /* would be free but for undecided claims and older rivals */
    nodeset *keepable;
    nodeset *sound;  /* keepable, and never reported as impaired */
    nodeset *pinned; /* kept nodes that run the reservation's jobs */
    struct occupants blockers;
    struct fit fit;
    struct queues queues;
    nodeset *unreached;     /* would be eligible, but no open queue has them; may be NULL */
    const nodeset *working; /* usable now, and not only after a maintenance */
    const char *quota;      /* NULL unless one keeps back nodes that are free */
};

struct vacancy vacancy_find(struct arena *arena, const struct view *view, const Want *want);

/* The part of that which no time changes: `eligible`, `unreached`, `fit` and `queues`. */
struct vacancy vacancy_eligible(struct arena *arena, const struct view *view, const Want *want);

/* The nodes that count as working for a window from `start` on. One that is out of order, or among
 * `stopped` (which may be NULL), during a maintenance counts as back at its end. */
nodeset *vacancy_usable(struct arena *arena, const struct view *view, const nodeset *stopped,
                        int64_t start);

/* Why eligible nodes are not free: "R17.alpha has 12 until 10:00; n3 down". */
char *vacancy_explain(struct arena *arena, const struct view *view, const Want *want,
                      const struct vacancy *vacancy);

/* `count` of `free`, which must have that many: pinned nodes first, then kept ones, then tier by
 * tier their neighbours, then the smallest run that is long enough, or else the longest runs. */
nodeset *vacancy_pick(struct arena *arena, const struct vacancy *vacancy, const nodeset *free,
                      uint32_t count);

/* Whether the want says which nodes, rather than how many. */
static inline bool want_is_named(const Want *want)
{
    return want->whole || want->hosts[0] || want->job[0];
}

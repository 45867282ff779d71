/* Finds the nodes of a partition that a slot can have. This is what prevents double booking
 * (DESIGN.md, promise 1). It has no side effects. */
#pragma once

#include "plan/calendar.h"
#include "plan/displacement.h"
#include "plan/fit.h"
#include "plan/queues.h"

/* One request's view of a partition. */
struct view {
    const struct machine *machine;
    const struct calendar *calendar;
    int64_t gap;    /* seconds kept free between two reservations on a node */
    const char *id; /* its own claims do not block it; "" for a new reservation */
    Kind kind;
    /* Whether a USE_WANTED occupant goes before this request. */
    bool (*yields_to)(const struct occupant *wanted, const void *context);
    const void *context;
    const Policy *policy;       /* may be NULL */
    const Admission *admission; /* for its users; NULL if any queue will do */
    int64_t now;
    bool has_jobs;      /* the slot has jobs here, so it stays in its queue */
    bool fixes_cores;   /* the nodes of a share cannot change while jobs run in it */
    bool sums_licenses; /* successive reservations count together against one that overlaps both */
    double max_share;   /* of the nodes, for all self-service together; 0 if that does not apply */
    bool hides_others,
        hides_nodes; /* in explanations: whose work occupies nodes, and their state */
};

bool view_owns(const struct view *view, const struct occupant *occupant);

/* The nodes on which jobs of that slot of the view's reservation run now. */
nodeset *view_busy_nodes(struct arena *arena, const struct view *view, uint32_t slot);

/* The seconds that must stay free before and after the occupant. */
int64_t view_gap_around(const struct view *view, const struct occupant *occupant);

/* How many of `count` things are open to self-service. */
static inline uint64_t view_open_share(const struct view *view, uint64_t count)
{
    /* The addend keeps 0.29 of 100 from being rounded down to 28. */
    return (uint64_t)(view->max_share * (double)count + 1e-6);
}

/* Whether the occupant, with the gap around it, overlaps that time. */
bool view_overlaps(const struct view *view, const struct occupant *occupant, int64_t start,
                   int64_t end);

/* Whether the occupant counts against the want. It may still leave room for a share. */
bool view_is_blocked_by(const struct view *view, const Want *want, const struct occupant *occupant);

/* The part of the wanted window that the slot's committed claim covers already. */
struct cover {
    int64_t start, end;
    const nodeset *nodes; /* NULL if there is none, or the claim has less of each than is wanted */
};

bool cover_contains(const struct cover *cover, const struct view *view, const Want *want,
                    const struct occupant *occupant);

struct vacancy {
    nodeset *eligible;  /* pass the filter, or are named */
    nodeset *free;      /* eligible and available, the keepable ones included */
    nodeset *undecided; /* free but for undecided claims and older requests */
    /* The nodes that the slot has now, and can keep. */
    nodeset *keepable;
    nodeset *sound;  /* keepable, and never reported as impaired */
    nodeset *pinned; /* kept nodes that run the reservation's jobs */
    struct occupants blockers;
    struct fit fit;
    struct queues queues;
    nodeset *unreached;     /* would be eligible, but no open queue has them; may be NULL */
    const nodeset *working; /* usable now, and not only after a maintenance */
    const char *quota;      /* the quota that withholds free nodes, or NULL */

    const struct amount *amount; /* of each node; NULL for whole nodes */
    uint32_t *packed;            /* nodes that others share already, the fullest first */
    size_t packed_count;
    bool is_fixed;          /* see `fixes_cores` */
    const char *lacking;    /* what shared nodes have too little of, or NULL */
    struct victims victims; /* further nodes that an urgent want could take */
};

struct vacancy vacancy_find(struct arena *arena, const struct view *view, const Want *want);

/* Fills in only the fields that do not depend on time: `eligible`, `unreached`, `fit` and
 * `queues`. */
struct vacancy vacancy_eligible(struct arena *arena, const struct view *view, const Want *want);

/* Returns the nodes that count as working for a window from `start` on. A node that is down, or in
 * `stopped` (which may be NULL), during a maintenance counts as working after its end. */
nodeset *vacancy_usable(struct arena *arena, const struct view *view, const nodeset *stopped,
                        int64_t start);

/* Why eligible nodes are not free: "R17.alpha has 12 until 10:00; n3 down". */
char *vacancy_explain(struct arena *arena, const struct view *view, const Want *want,
                      const struct vacancy *vacancy);

/* Picks `count` nodes from `free`, which must have that many. Pinned nodes come first, then kept
 * ones, then the rest tier by tier. Within a tier it takes the fullest shared nodes, neighbours of
 * picked nodes, then the shortest run of nodes that is long enough, or else the longest runs. */
nodeset *vacancy_pick(struct arena *arena, const struct vacancy *vacancy, const nodeset *free,
                      uint32_t count);

/* Whether the want says which nodes, rather than how many. */
static inline bool want_is_named(const Want *want)
{
    return want->whole || want->hosts[0] || want->job[0];
}

static inline bool want_is_urgent(const Want *want)
{
    return want->over_jobs || want->over_reservations;
}

/* Whether it is for licences alone. */
static inline bool want_has_no_nodes(const Want *want)
{
    return want->licenses[0] && !want->count && !want_is_named(want);
}

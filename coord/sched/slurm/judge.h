/* What access.c and queue_access.c share. */
#pragma once

#include "sched/slurm/access.h"

/* Consecutive associations. Both pointers are NULL if there are none. */
struct associations {
    const struct slurm_association *first, *end;
};

/* Someone who must be able to run a job: a user, or if none is named, an account. */
struct submitter {
    const struct slurm_person *person; /* NULL for an account */
    struct associations associations;
};

struct judge {
    struct arena *arena;
    const struct slurm_question *question;
    const struct slurm_facts *facts;
    struct words accounts; /* the named ones, in lower case */
    struct submitter *submitters;
    size_t submitter_count;
    struct words taken; /* the users that Slurm takes by name */
    bool is_checked;    /* against the associations */
    bool leaves_members_out, cannot_translate;
    Admission *admission;
};

/* Slurm compares names without regard to case. */
bool slurm_lists(struct words list, const char *name);

/* A user's associations, or with a uid of -1, those of the accounts themselves. */
struct associations slurm_associations_of(const struct judge *judge, int64_t uid);

/* Whether its account, or one above that, is among these. */
bool slurm_is_below(const struct slurm_association *association, struct words accounts);

/* Why some submitter's jobs could not use the queue; NULL if all could. */
char *slurm_why_closed(struct judge *judge, const struct slurm_queue *queue);

/* The natives that an entry's claims call for. */
#pragma once

#include "partition/state.h"

struct desired_native {
    UT_hash_handle hh; /* by tag, in the order of the claims, the committed ones first */
    Native *native;
    const nodeset *nodes;
    struct claim *claim; /* NULL for maintenance that this partition has yet to hold */
    bool is_held;        /* and not committed */
    bool is_side;

    /* moves.c's own. */
    const Native *have;
    const Native *former; /* has its tag, and another name */
    const Native *cover;  /* keeps its nodes while it is renamed */
    bool is_replaced;     /* its native is beyond an update, and is being removed */
};

struct desired_set {
    struct desired_native *by_tag; /* the caller clears the index */
    bool is_partial;               /* some nodes must boot before they can join their native */
};

/* A committed claim has one native, open to the users. A held claim has a closed one under the same
 * tag or, if other claims of the reservation cover part of it, closed side natives for the rest.
 * The reservation's name goes to the first, once no other of `have` has it. The natives live in
 * `arena`, and the rest in the step's. */
struct desired_set natives_desired(struct core *core, struct arena *arena, struct entry *entry,
                                   const Inventory *have);

/* NULL if there is none. */
struct desired_native *natives_find_desired(const struct desired_set *desired_set, const char *tag);

/* After a lost disk, or a change made while this partition was absent, the record has shards whose
 * claims have yet to be made again. Their natives stay as they are until then. */
bool natives_awaits_claim(struct core *core, struct entry *entry, const char *tag);

/* Computes the desired state: the natives that the scheduler should have for an entry's claims. */
#pragma once

#include "partition/state.h"

struct desired_native {
    UT_hash_handle hh; /* by tag, in the order of the claims, the committed ones first */
    Native *native;
    const nodeset *nodes;
    struct claim *claim; /* NULL for maintenance that this partition has yet to hold */
    bool is_held;        /* and not committed */
    bool is_side;

    /* Only the operation planner uses the remaining fields. */
    const Native *have;
    const Native *former;  /* the native with this tag but an old name */
    const Native *cover;   /* the native that blocks the nodes during a rename */
    const Native *parking; /* the native that has its queued jobs while it is made again */
    bool is_replaced;      /* the native cannot be updated, so it is removed and created again */
};

struct desired_set {
    struct desired_native *by_tag; /* the caller clears the index */
    bool is_partial;               /* some nodes must boot before they can join their native */
};

/* A committed claim has one native, open to the users. A held claim has one that admits no one,
 * under the same tag. If other claims of the reservation cover part of a held claim, it gets closed
 * "side" natives for the rest instead. The earliest native gets the reservation's name, once no
 * other native in `have` has it. The natives live in `arena`, and the rest in the step's arena. */
struct desired_set natives_desired(struct core *core, struct arena *arena, struct entry *entry,
                                   const Inventory *have);

/* NULL if there is none. */
struct desired_native *natives_find_desired(const struct desired_set *desired_set, const char *tag);

/* After a lost disk, or a change made while this partition was down, the record has shards whose
 * claims must be made again. Returns whether the tag's native waits for that, and must be left
 * alone. */
bool natives_awaits_claim(struct core *core, struct entry *entry, const char *tag);

/* One patch while it is applied. Private to this folder. Each step returns false after it has
 * filled in the failure. */
#pragma once

#include "patch/failure.h"

struct edit {
    struct arena *arena;
    const Patch *patch;
    const Record *record;
    int64_t now, horizon;
    Failure *failure;
    Alter *alter; /* the result so far. Its slots have no shards */
    Slot *only;   /* the one of its slots that the patch chooses, or NULL */
};

#define edit_bad_input(edit, ...) failure_bad_input((edit)->arena, (edit)->failure, __VA_ARGS__)

/* The starts and ends of the slots. alter->spec must have its new rule and zone already. */
bool edit_windows(struct edit *edit);

/* The need: changed, moved to another partition, or without the hosts that are handed back. */
bool edit_nodes(struct edit *edit);

static inline void edit_remove_slot(struct edit *edit, const Slot *slot)
{
    Alter *alter = edit->alter;
    size_t kept = 0;
    for (size_t i = 0; i < alter->n_slots; i++)
        if (alter->slots[i] != slot)
            alter->slots[kept++] = alter->slots[i];
    alter->n_slots = kept;
}

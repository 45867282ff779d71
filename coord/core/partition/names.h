/* The names of natives, which tell resv's own reservations in the scheduler from foreign ones.
 *
 * A name is synced to the store before a native is created under it, and only such a name makes a
 * native resv's. The name is marked `gone` once the native is known to be removed. A reservation
 * that appears under it later is foreign, unless the scheduler restarted soon after the removal and
 * may have brought the native back. Each name belongs to its entry. */
#pragma once

#include <uthash.h>

#include "runtime/entry.h"

struct name {
    UT_hash_handle hh;
    struct name *next; /* the entry's next name */
    struct entry *entry;
    char *tag; /* on the heap; NULL if the tag equals the name */
    bool gone;
    int64_t changed_at; /* when `gone` or `end` last changed */
    /* The last two end times that resv set for maintenance; 0 if unknown. */
    int64_t end, former_end;
    char text[];
};

/* Returns the name that the reservation's natives would get here, or NULL to name them by tag. */
const char *names_choose(struct core *core, const char *id, const char *name, bool is_exact,
                         bool is_series);

/* Returns why the id's natives cannot have that name, in the step's arena, or NULL if they can. */
char *names_refusal(struct core *core, const char *id, const char *text);

/* Whether another reservation is giving up the name, or has it only for an undecided claim. */
bool names_is_undecided(struct core *core, const char *id, const char *text);

/* Returns the native's tag if it is resv's own, and else NULL. Call it for every native of every
 * poll, since it also updates the names. */
const char *names_recognise(struct core *core, const Native *native);

/* Returns the tag that a name stands or stood for, or NULL if resv did not give that name. */
const char *names_tag_of(struct core *core, const char *text);

/* Returns NULL if resv did not name the native. The result is borrowed for the step. */
struct name *names_find(struct core *core, const Native *native);

/* Makes the native's name the entry's, unless someone else's reservation has it. */
void names_take(struct core *core, struct entry *entry, const Native *native);

/* Does the same for a name that a lost store gave, and that therefore looks foreign. */
void names_recall(struct core *core, struct entry *entry, const Native *native);

/* Marks the entry's names as gone, except those in `have`, which must be all that the scheduler has
 * of the entry, and those in `coming`, which are about to be created. */
void names_settle(struct core *core, struct entry *entry, const Inventory *have,
                  struct words coming);

/* Marks the name as gone after its native could not be created. */
void names_give_up(struct core *core, const Native *native);

/* Remembers the end of a maintenance native, so that an extension by hand can be recognised. */
void names_note_end(struct core *core, const Native *native);

/* Whether it is maintenance that someone has extended in the scheduler, and no one has shortened or
 * deleted through resv since. */
bool names_is_extended(struct core *core, const Native *native);

/* Returns the key that identifies the native: its name or, if the scheduler chooses names, its
 * tag. */
const char *names_key(const struct core *core, const Native *native);

void names_store(struct core *core, const struct entry *entry, StoredEntry *stored);
void names_load(struct core *core, struct entry *entry, const StoredEntry *stored);
void names_discard(struct core *core, struct entry *entry);

/* What natives are called, and which of a scheduler's reservations are resv's own.
 *
 * A name is synced before a native is created under it, and only such a name makes a native resv's.
 * It is gone once the native is known to be. Whatever shows up under it after that is someone
 * else's, unless the scheduler has restarted soon after and may have brought the native back. */
#pragma once

#include <uthash.h>

#include "runtime/entry.h"

struct name {
    UT_hash_handle hh;
    struct name *next; /* of its entry */
    struct entry *entry;
    char *tag; /* on the heap; NULL if it is the name */
    bool gone;
    int64_t changed_at;      /* when it went, or got its end */
    int64_t end, former_end; /* the last two that resv has given to maintenance; 0 if not known */
    char text[];
};

/* What the reservation's natives would be called here; NULL if by their tags. */
const char *names_choose(struct core *core, const char *id, const char *name, bool is_exact,
                         bool is_series);

/* Why its natives cannot have that name, in the step's arena; NULL if they can. */
char *names_refusal(struct core *core, const char *id, const char *text);

/* Whether the name is about to be free or taken: another reservation is giving it up, or holds it
 * undecided. */
bool names_is_undecided(struct core *core, const char *id, const char *text);

/* The native's tag if it is resv's own, else NULL. For each native of each look. */
const char *names_recognise(struct core *core, const Native *native);

/* The tag that a name stands for, or stood for; NULL if resv has not given it. */
const char *names_tag_of(struct core *core, const char *text);

/* NULL if resv has not given the native its name. Borrowed for the step. */
struct name *names_find(struct core *core, const Native *native);

/* Makes the native's name the entry's, unless someone else's reservation has it. */
void names_take(struct core *core, struct entry *entry, const Native *native);

/* The same for a name that a lost store had given, and that so seems to be someone else's. */
void names_recall(struct core *core, struct entry *entry, const Native *native);

/* `have` is known to be all that the scheduler has of the entry, and `coming` is about to be made.
 * The other names are gone. */
void names_settle(struct core *core, struct entry *entry, const Inventory *have,
                  struct words coming);

/* For a native that could not be made. */
void names_give_up(struct core *core, const Native *native);

/* Notes the end that resv gives, or finds, a native of maintenance. */
void names_note_end(struct core *core, const Native *native);

/* Whether it is maintenance that someone has extended in the scheduler, and no one has shortened or
 * deleted through resv since. */
bool names_is_extended(struct core *core, const Native *native);

/* The text by which the scheduler's reservation is known. */
const char *names_key(const struct core *core, const Native *native);

void names_store(struct core *core, const struct entry *entry, StoredEntry *stored);
void names_load(struct core *core, struct entry *entry, const StoredEntry *stored);
void names_discard(struct core *core, struct entry *entry);

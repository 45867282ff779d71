/* What this peer knows of one id's register. Nothing here writes to the store. */
#pragma once

#include "paxos/jury.h"
#include "proto/stamp.h"
#include "runtime/entry.h"

/* The newest value that is known to be chosen, or NULL. Borrowed for this step: change only a copy.
 */
const Record *register_chosen(struct core *core, const struct entry *entry);

/* The same, packed; empty if there is none. Borrowed until a newer one is learned. */
Bytes register_chosen_bytes(const struct entry *entry);

/* Zero if there is none. `entry` may be NULL. */
struct stamp register_chosen_stamp(const struct entry *entry);

/* Whether a value has been accepted that is not known to be chosen. */
bool register_has_accepted(const struct entry *entry);

/* Whom to ask when no value says so. A copy in the step's arena, or NULL. */
Pointer *register_pointer(struct core *core, const struct entry *entry);

/* Remembers whom to ask, unless a newer value or pointer says so. */
void register_note_juries(struct core *core, struct entry *entry, struct juries juries,
                          struct stamp stamp);

/* The newest juries known to have been in force; none if nothing is known. `entry` may be NULL. */
struct juries register_juries(struct core *core, struct entry *entry);

/* A write has just been heard of: the jury is asked about it only if it stays undecided. */
void register_ask_later(struct core *core, struct entry *entry);

/* The issuer of an id keeps ballot 0 for its first value. It lies inside the issuer's own state. */
struct first_write {
    bool is_preparing; /* it has not left yet, so the issuer itself will decide the id */
    /* The id has a chosen value, or (NULL) is final and its entry may be gone. */
    void (*on_decided)(struct first_write *first, const Record *value);
};

/* Borrows it. NULL gives the id up. */
void register_set_first_write(struct entry *entry, struct first_write *first);
bool register_has_first_write(const struct entry *entry);
bool register_is_preparing(const struct entry *entry);

/* What this peer knows of one id's register. Nothing here writes to the store. */
#pragma once

#include "paxos/jury.h"
#include "proto/stamp.h"
#include "runtime/entry.h"

/* Returns the newest value that is known to be chosen, or NULL. It is borrowed for this step, and
 * must be copied before it is changed. */
const Record *register_chosen(struct core *core, const struct entry *entry);

/* Returns the same value, packed; empty if there is none. It is borrowed until a newer one is
 * learned. */
Bytes register_chosen_bytes(const struct entry *entry);

/* Zero if there is none. `entry` may be NULL. */
struct stamp register_chosen_stamp(const struct entry *entry);

/* Whether a value has been accepted that is not known to be chosen. */
bool register_has_accepted(const struct entry *entry);

/* A pointer names the jury of an id whose value this peer does not have. Returns a copy in the
 * step's arena, or NULL. */
Pointer *register_pointer(struct core *core, const struct entry *entry);

/* Sets the pointer, unless a value or pointer with that stamp or a later one is known. */
void register_note_juries(struct core *core, struct entry *entry, struct juries juries,
                          struct stamp stamp);

/* Returns the newest juries known to have been in force, or empty ones. `entry` may be NULL. */
struct juries register_juries(struct core *core, struct entry *entry);

/* Postpones asking the jury, since a write that has just been seen will probably be decided
 * soon. */
void register_ask_later(struct core *core, struct entry *entry);

/* The issuer of an id has ballot 0 for its first value. It embeds this struct in its own state. */
struct first_write {
    bool is_preparing; /* the write has not been sent yet, so no election is needed */
    /* Called when a value is chosen, or with NULL when the id is final and its entry may be
     * gone. */
    void (*on_decided)(struct first_write *first, const Record *value);
};

/* Borrows `first`. NULL detaches it. */
void register_set_first_write(struct entry *entry, struct first_write *first);
bool register_has_first_write(const struct entry *entry);
bool register_is_preparing(const struct entry *entry);

/* One Paxos register for each id, kept by a jury of a few peers. DESIGN.md, "The protocol".
 *
 * A register's value is a Record. This library reads only its id, stamp, owner and juries, and uses
 * the hooks for everything else. */
#pragma once

#include "paxos/jury.h"
#include "runtime/entry.h"

/* What a value asks of its jury, beyond what follows from its audience. */
struct jury_needs {
    bool is_full;            /* all seats are filled, whatever the audience */
    uint32_t least_protocol; /* the oldest that a new juror may speak */
};

struct paxos_hooks {
    /* Returns NULL unless the bytes are a valid value. */
    Record *(*unpack)(struct arena *arena, Bytes bytes);
    /* Returns the peers that the value concerns, jurors or not, best candidates for the jury
     * first. */
    struct words (*audience)(struct arena *arena, const Record *value);
    struct jury_needs (*jury_needs)(const Record *record);
    /* Whether a peer of that protocol would read the record rightly. */
    bool (*may_show)(const Record *record, uint32_t protocol);
    /* When the value ceases to matter, by the wall clock. */
    int64_t (*expires_at)(const Record *value);
    /* Whether its owner would change it at some time after the first, up to the second. */
    bool (*is_due_between)(const Record *value, int64_t after, int64_t until);
    /* Whether this peer keeps a chosen value even if it is no juror. `entry` may be NULL. */
    bool (*keeps)(struct core *core, const struct entry *entry, const Record *value);

    /* Reports the register's chosen value or, while it has none, its accepted value. NULL means no
     * value. It is also called while the store is loaded. */
    void (*on_value)(struct core *core, struct entry *entry, const Record *value, bool is_chosen);
    /* A newer value is known to be chosen. `before` may be NULL. */
    void (*on_chosen)(struct core *core, struct entry *entry, const Record *before,
                      const Record *value);
    /* The id has become final. This may destroy the entry. */
    void (*on_final)(struct core *core, struct entry *entry);

    /* Whether elections that other peers ask for must wait. */
    bool (*is_busy)(struct core *core);
    /* What to write when an election finds no value. */
    Record *(*recover_value)(struct core *core, struct entry *entry, struct juries juries);
    /* May amend a value whose jury is extinct, before it gets a new one. */
    void (*on_jury_lost)(struct core *core, struct entry *entry, Record *draft);
    /* May amend a value whose owner this peer is about to replace. */
    void (*on_takeover)(struct core *core, Record *draft);
    /* Returns the owner's own next value, in the step's arena, or NULL if it has none. */
    Record *(*next_value)(struct core *core, struct entry *entry, const Record *current);
    /* The owner has just won a ballot, so it knows of no later owner, and has nothing more to
     * write. */
    void (*on_idle)(struct core *core, struct entry *entry, const Record *current);
};

/* Borrows the hooks. */
void paxos_create(struct core *core, const struct paxos_hooks *hooks);
void paxos_destroy(struct core *core);

void paxos_create_entry(struct entry *entry);
void paxos_store_entry(struct core *core, const struct entry *entry, StoredEntry *stored);

/* Returns false if the stored data is invalid. */
bool paxos_load_entry(struct core *core, struct entry *entry, const StoredEntry *stored);

/* Ends the entry's election, writes and broadcast. */
void paxos_end_work(struct entry *entry);

/* Forgets its values and its pointer. */
void paxos_clear_entry(struct core *core, struct entry *entry);

/* Call paxos_end_work first. */
void paxos_destroy_entry(struct core *core, struct entry *entry);

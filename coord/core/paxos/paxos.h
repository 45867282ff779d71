/* One Paxos register for each id, kept by a jury of a few peers. DESIGN.md, "The protocol".
 *
 * A register's value is a Record. This library reads only its id, stamp, owner and juries, and asks
 * its user about all the rest. */
#pragma once

#include "paxos/jury.h"
#include "runtime/entry.h"

struct paxos_hooks {
    /* NULL unless the bytes are a valid value. */
    Record *(*unpack)(struct arena *arena, Bytes bytes);
    /* The peers that the value concerns, jurors or not, the most concerned first. */
    struct words (*audience)(struct arena *arena, const Record *value);
    /* When the value ceases to matter, by the wall clock. */
    int64_t (*expires_at)(const Record *value);
    /* Whether this peer keeps a chosen value even if it is no juror. `entry` may be NULL. */
    bool (*keeps)(struct core *core, const struct entry *entry, const Record *value);

    /* The register's chosen value is now this one or, while it has none, its accepted value is.
     * NULL stands for none. Loading calls it too. */
    void (*on_value)(struct core *core, struct entry *entry, const Record *value, bool is_chosen);
    /* A newer value is known to be chosen. `before` may be NULL. */
    void (*on_chosen)(struct core *core, struct entry *entry, const Record *before,
                      const Record *value);
    /* No value of the id counts any more. This may destroy the entry. */
    void (*on_final)(struct core *core, struct entry *entry);

    /* Whether no election may begin yet for an id that others ask about. */
    bool (*is_busy)(struct core *core);
    /* What to write when an election finds no value. */
    Record *(*recover_value)(struct core *core, struct entry *entry, struct juries juries);
    /* May amend a value whose jury is extinct, before it gets a new one. */
    void (*on_refound)(struct core *core, struct entry *entry, Record *draft);
    /* May amend a value whose owner this peer is about to replace. */
    void (*on_takeover)(struct core *core, Record *draft);
    /* What the owner writes next by itself, in the step's arena; NULL if nothing. */
    Record *(*next_value)(struct core *core, struct entry *entry, const Record *current);
    /* The owner has won a ballot and has nothing more to write, so no later owner is known. */
    void (*on_idle)(struct core *core, struct entry *entry, const Record *current);
};

/* Borrows the hooks. */
void paxos_create(struct core *core, const struct paxos_hooks *hooks);
void paxos_destroy(struct core *core);

void paxos_create_entry(struct entry *entry);
void paxos_store_entry(struct core *core, const struct entry *entry, StoredEntry *stored);

/* False if what is stored is not valid. */
bool paxos_load_entry(struct core *core, struct entry *entry, const StoredEntry *stored);

/* Ends the entry's election, writes and broadcast. */
void paxos_end_work(struct entry *entry);

/* Forgets its values and its pointer. */
void paxos_clear_entry(struct core *core, struct entry *entry);

/* Its work must have ended. */
void paxos_destroy_entry(struct core *core, struct entry *entry);

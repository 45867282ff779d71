/* This peer's incarnation (one life of its store), its run (one life of its process), and the ids
 * that it issues. */
#pragma once

#include "runtime/peers.h"

/* Begins a new run, and a new incarnation if the store is empty or restored. */
void identity_start(struct core *core);

/* Starts recovery if the peer's answer shows that this store is an old copy, or replaces a lost
 * one. */
void identity_on_pong(struct core *core, const struct peer *from, const Message *message);

/* Begins a new incarnation, because the witness has seen that run, or more of it than this store
 * has. */
void identity_on_old_store(struct core *core, const struct peer *witness, uint64_t seen_run);

/* Returns an id that was never issued and for which `is_taken` is false, in the step's arena. */
char *identity_issue(struct core *core, char letter,
                     bool (*is_taken)(struct core *core, const char *id));

/* True for a short time after a lost disk, while the owners hold the lost claims again. */
bool identity_awaits_claims(const struct core *core);

/* Prolongs that wait, since a large calendar takes a while to come back. */
void identity_note_claim_returned(struct core *core);

/* Notes that the search for the lost store's natives is over. */
void identity_end_recovery(struct core *core);

/* Returns whether the scheduler has restarted since it was last seen, in this run or before. */
bool identity_note_scheduler_start(struct core *core, int64_t started_at);

bool identity_load(struct core *core, Bytes value, struct error *error);

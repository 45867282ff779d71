/* This peer's incarnation and run, and the ids that it issues. */
#pragma once

#include "runtime/peers.h"

/* Begins a new run, and a new incarnation if the store is empty or restored. */
void identity_start(struct core *core);

/* Notices when others know of a past that this store does not. */
void identity_on_pong(struct core *core, const struct peer *from, const Message *message);

/* False while the first run of a store waits to hear whether it replaces a lost one. */
bool identity_can_issue(struct core *core);

/* An id that was never used and that `is_taken` does not object to, in the step's arena. */
char *identity_issue(struct core *core, char letter,
                     bool (*is_taken)(struct core *core, const char *id));

/* True for a moment after a lost disk, while the owners hold again what the lost store had. */
bool identity_awaits_claims(const struct core *core);

/* The scheduler has been searched for the natives of the lost store. */
void identity_end_recovery(struct core *core);

/* Returns whether the scheduler has restarted since it was last seen, in this run or before. */
bool identity_note_scheduler_start(struct core *core, int64_t started_at);

bool identity_load(struct core *core, Bytes value, struct error *error);

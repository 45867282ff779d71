/* This peer's incarnation and run, and the ids that it issues. */
#pragma once

#include "core/state.h"

/* Begins a new run, and a new incarnation if the store is empty or restored. */
void identity_start(struct core *core);

/* Notices when others know of a past that this store does not. */
void identity_on_pong(struct core *core, struct peer *from, const Pong *pong);

/* False while the first run of a store waits to hear whether it replaces a lost one. */
bool identity_can_issue(struct core *core);

/* An id that was never used, in the step's arena. */
char *identity_issue(struct core *core, Kind kind);

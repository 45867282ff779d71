/* Decides when resv reads the scheduler's history of jobs, and defers the messages that need it.
 *
 * A pass reads all from the `settled` time up to now, in windows. Jobs reach an accounting database
 * late at times, so a moment is settled only by a pass that begins well after the one that first
 * read up to it. Nothing is read while no reservation has had nodes since. */
#pragma once

#include "runtime/peers.h"

/* Call it after each poll that succeeded. */
void accounting_on_poll(struct core *core);

/* `history` is NULL if it could not be read. */
void accounting_on_history(struct core *core, const JobHistory *history, const char *why);

/* Defers the message until a pass that begins after this call has ended, or for a few seconds, and
 * returns true. Returns false if there is nothing to read, or waiting is of no use. */
bool accounting_defer(struct core *core, const struct peer *from, const Message *message,
                      handler_fn *resume);

UsageSource accounting_source(const struct core *core);

/* Returns why the use since `*since` may be incomplete, in the step's arena; or "". */
char *accounting_trouble(struct core *core, int64_t *since);

/* The start of the first time within the period in which the scheduler may have forgotten jobs
 * before they were read; or NEVER. */
int64_t accounting_first_gap(const struct core *core, int64_t start, int64_t end);

void accounting_create(struct core *core);
bool accounting_load(struct core *core, const char *name, Bytes value);
void accounting_destroy(struct core *core);

/* Makes the scheduler's natives match the claims: compare, run the operations one by one, and
 * repeat. With no scheduler behind the calendar this does nothing, and every hold succeeds at
 * once. */
#pragma once

#include "runtime/entry.h"

/* Call this after the entry's claims or record changed. */
void reconcile(struct core *core, struct entry *entry);

/* Notes that the entry has natives from now on. Unless the entry lists their names, every
 * reservation that is named after its id counts as its own. */
void reconcile_track(struct core *core, struct entry *entry);

/* Whether the scheduler has a native for every held claim, and would accept these users. If not,
 * starts the operations that are needed. */
bool reconcile_has_held(struct core *core, struct entry *entry, const Access *access);

/* In observe mode, adds the operations that would run, until there are `limit` lines. */
void reconcile_list_observed(struct core *core, struct words *lines, size_t limit);

/* Takes up what waited while the peers were greeted. */
void reconcile_resume(struct core *core);

/* Compares everything again, with a poll that begins after this call. */
void reconcile_on_time_changed(struct core *core);

void reconcile_on_inventory(struct core *core);
void reconcile_on_op_done(struct core *core, const struct event *event);
void reconcile_discard(struct core *core, struct entry *entry);

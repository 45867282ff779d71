/* What the owner does without a client: it advances the lifecycle, runs hooks, records trouble,
 * repairs, and changes the jury. */
#pragma once

#include "runtime/peers.h"
#include "runtime/review.h"

void owner_tasks_end(struct core *core, struct entry *entry);

/* Starts what needs no ballot, and returns whether anything needs one. */
bool owner_tasks_review(struct core *core, struct entry *entry, const Record *record,
                        struct wake *wake);

/* Returns the next record to write, in the step's arena, or NULL. Pass `will_write` only if it will
 * be written. */
Record *owner_tasks_draft(struct core *core, struct entry *entry, const Record *record,
                          bool will_write);

/* Starts the next event's hooks. Call it right after a ballot is won, when no later owner is
 * known. */
void owner_tasks_run_hooks(struct core *core, struct entry *entry, const Record *record);

/* Brings the next repair forward, because something has changed. */
void owner_tasks_retry_soon(struct core *core, struct entry *entry);

void owner_tasks_on_trouble(struct core *core, const struct peer *from, const Message *message);
void owner_tasks_on_update_report(struct core *core, const struct peer *from,
                                  const Message *message);
void owner_tasks_on_freed(struct core *core, const struct peer *from, const Message *message);
void owner_tasks_on_notified(struct core *core, const struct event *event);
void owner_tasks_on_expanded(struct core *core, const struct event *event);

/* What the owner does by itself: the passing of time, events, trouble, repairs, and its jury. */
#pragma once

#include "runtime/peers.h"
#include "runtime/review.h"

void owner_tasks_end(struct entry *entry);

/* Starts what needs no ballot, and returns whether anything needs one. */
bool owner_tasks_review(struct core *core, struct entry *entry, const Record *record,
                        struct wake *wake);

/* The next record to write, in the step's arena, or NULL. With `for_real` it will be written. */
Record *owner_tasks_draft(struct core *core, struct entry *entry, const Record *record,
                          bool for_real);

/* Starts the next event's hooks. The ballot has just been won, so no later owner is known. */
void owner_tasks_run_hooks(struct core *core, struct entry *entry, const Record *record);

/* Something has changed, so a repair that failed is worth another try. */
void owner_tasks_hasten(struct core *core, struct entry *entry);

void owner_tasks_on_trouble(struct core *core, const struct peer *from, const Message *message);
void owner_tasks_on_freed(struct core *core, const struct peer *from, const Message *message);
void owner_tasks_on_notified(struct core *core, const struct event *event);
void owner_tasks_on_expanded(struct core *core, const struct event *event);

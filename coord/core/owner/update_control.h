/* The owner's side of a rolling update: it grants turns, and records what the partitions report of
 * them. DESIGN.md, "Rolling updates". Each call does nothing for any other record. */
#pragma once

#include "owner/state.h"
#include "runtime/review.h"

void update_control_take_report(struct core *core, struct owner_tasks *tasks,
                                const struct peer *from, const Message *message);

/* Applies the reports to the draft, and returns whether it changed. `tasks` may be NULL. */
bool update_control_advance(struct core *core, const struct owner_tasks *tasks, Record *draft,
                            bool will_write);

/* Sends the record to partitions that do not report, since they may have missed or lost it. */
void update_control_review(struct core *core, struct entry *entry, const Record *record,
                           struct wake *wake);

/* Applies an operator's --release and --resume. */
void update_control_amend(struct core *core, const Alter *alter, Record *draft);

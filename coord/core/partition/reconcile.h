/* Making the scheduler's natives match the claims: compare, take the steps one by one, and repeat.
 * With no scheduler behind the calendar all of this does nothing, and every hold stands at once. */
#pragma once

#include "runtime/entry.h"

/* After the entry's claims or record changed. */
void reconcile(struct core *core, struct entry *entry);

/* From now on the entry has natives. Unless it lists their names, all that are named after it are
 * its own. */
void reconcile_adopt(struct core *core, struct entry *entry);

/* Whether the scheduler backs every held claim, and would let its native have these users. If not,
 * works towards that. */
bool reconcile_has_held(struct core *core, struct entry *entry, const Access *access);

/* While the peer observes: adds the steps that it would take, until there are `limit` lines. */
void reconcile_list_would(struct core *core, struct words *lines, size_t limit);

void reconcile_on_inventory(struct core *core);
void reconcile_on_op_done(struct core *core, const struct event *event);
void reconcile_discard(struct core *core, struct entry *entry);

/* Which records have changed lately, so that a client can follow the site without reading all of
 * it. Nothing here writes to the store. */
#pragma once

#include "api/indexes.h"

void change_log_note(struct core *core, const struct entry *entry);

/* In the step's arena. Changes are logged from the first call on. */
ChangeMark *change_log_mark(struct core *core);

/* Finds the entries that have changed since the mark, in no order, and some of them twice. False if
 * the mark is from another run, or too old. */
bool change_log_since(struct core *core, const ChangeMark *mark, struct entries *entries);

/* What becomes of a request: an operator approves or rejects it, or it lapses. The additions to a
 * draft live in the step's arena. */
#pragma once

#include "runtime/context.h"

/* Applies the alter's answer to a draft that has the alter's content already. After an approval the
 * draft is live, and all its slots have yet to be placed. */
void petition_answer(struct core *core, const Request *request, Record *draft);

/* Adds the history and events for the answer, once the draft has its shards. */
void petition_complete(struct core *core, const Request *request, const Record *current,
                       Record *draft);

/* Closes the draft if it is a request whose time has come. Returns whether it did. */
bool petition_lapse(struct core *core, Record *draft);

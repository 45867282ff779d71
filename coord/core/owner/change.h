/* The owner's side of a change: hold what is new, write the record, and let the rule drop what is
 * old. DESIGN.md, "Every later change". */
#pragma once

#include "runtime/entry.h"
#include "runtime/reply.h"

/* Failures that tell the peer that forwarded a request to look for the owner again. */
#define CHANGE_NOT_HERE "not_here"
#define CHANGE_RESTARTED "restarted"

/* NULL if the alter suits the record, which is live and at its revision; else the refusal. */
typedef Reply *change_check_fn(struct core *core, const Request *request, const Record *current);

/* An alter or delete from the peer that the client reached, whose caller has the right to it. An
 * alter is given to `check` once the newest record is known. */
void change_on_forward(struct core *core, const struct peer *from, const Message *message,
                       change_check_fn *check);

/* A dry run of one that has been checked against `current`. Any peer can do that. */
void change_dry_run(struct core *core, struct origin origin, const Request *request,
                    const Record *current);

/* Finds nodes for the slots that lack them, and for the expansion's new ones if there is one. */
void change_repair(struct core *core, struct entry *entry, const Expansion *expansion);

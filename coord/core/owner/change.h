/* The owner's side of a change: hold what is new, write the record, and let the rule drop what is
 * old. DESIGN.md, "Every later change". */
#pragma once

#include "runtime/entry.h"
#include "runtime/reply.h"

/* Failures that tell the peer that forwarded a request to look for the owner again. */
#define CHANGE_NOT_HERE "not_here"
#define CHANGE_RESTARTED "restarted"

/* Returns NULL if the alter or delete is allowed and valid for the record, and else the refusal. */
typedef Reply *change_check_fn(struct core *core, const Request *request, const Record *current);

/* Handles a forwarded alter or delete. It is passed to `check`
 * once the newest record is known. */
void change_on_forward(struct core *core, const struct peer *from, const Message *message,
                       change_check_fn *check);

/* Runs a change that has been checked against `current`, without writing it. Any peer can do
 * that. */
void change_dry_run(struct core *core, struct origin origin, const Request *request,
                    const Record *current);

/* Finds nodes for the slots that lack them, and for the expansion's new ones if there is one. */
void change_repair(struct core *core, struct entry *entry, const Expansion *expansion);

/* This partition's part in rolling updates: it takes up the turns that their records grant, and
 * reports to their owners. DESIGN.md, "Rolling updates". */
#pragma once

#include "runtime/context.h"

/* Call it for each chosen record, and for each stored one when it is loaded. */
void updates_on_record(struct core *core, const Record *record);

/* For the node controller. */
void updates_review(struct core *core);
void updates_on_op_refused(struct core *core, const NodeOp *op, const char *why);
void updates_destroy(struct core *core);

/* `failure` is NULL if the action succeeded. */
void updates_on_acted(struct core *core, const Probe *done, const char *failure);

bool updates_load_turn(struct core *core, const char *name, Bytes value);

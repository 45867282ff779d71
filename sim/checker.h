/* Checks safety whenever a disk is written, a message leaves, a scheduler is called, a hook runs or
 * a client is answered. A broken promise (see DESIGN.md) goes to world_violate. */
#pragma once

#include "sim/world.h"

/* Lives in the world's arena, apart from its index. */
struct checker *checker_create(struct world *world);
void checker_destroy(struct checker *checker);

void checker_on_written(struct host *host, const Batch *batch);
void checker_on_message(struct host *to, const Message *message);
void checker_on_op(struct host *host, const char *id, const NativeOp *op);
void checker_on_hooks(struct host *host, const Record *record);
void checker_on_call(struct call *call);
void checker_on_answer(const struct call *call);

/* Before a disk is lost, or a host is retired. */
void checker_on_disk_lost(struct host *host);

/* The newest chosen record; NULL if there is none. */
const Record *checker_newest(struct world *world, const char *id);

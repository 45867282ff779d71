/* The thread that writes the store, so that a sync never blocks the loop. */
#pragma once

#include <uv.h>

#include "storage/store.h"

/* Called on the loop, with NULL once the batch is on disk. After each failed attempt it is called
 * with the reason, and the write is tried again. */
typedef void writer_report_fn(void *context, const char *failure);

/* Nothing else may use the store until the writer is stopped. */
struct writer *writer_create(uv_loop_t *loop, struct store *store, writer_report_fn *report,
                             void *context);

/* Copies the packed Batch. The previous batch must have been written. */
void writer_write(struct writer *writer, Bytes batch);

/* Waits for the write that is under way. */
void writer_stop(struct writer *writer);

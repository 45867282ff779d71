/* The thread that writes the store, so that a sync never blocks the loop. */
#pragma once

#include <uv.h>

#include "storage/store.h"

/* Called on the loop: with NULL once the batch is on disk, and with the reason each time that an
 * attempt fails. It is then tried again. */
typedef void writer_report_fn(void *context, const char *failure);

/* It lives until it is stopped, and alone uses the store until then. */
struct writer *writer_create(uv_loop_t *loop, struct store *store, writer_report_fn *report,
                             void *context);

/* Copies the packed Batch. One at a time. */
void writer_write(struct writer *writer, Bytes batch);

/* Waits for the write that is under way. */
void writer_stop(struct writer *writer);

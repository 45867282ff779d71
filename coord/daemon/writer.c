#include "daemon/writer.h"

#include "base/invariant.h"

#define RETRY_NS 500000000

struct writer {
    struct store *store;
    writer_report_fn *report;
    void *context;
    uv_thread_t thread;
    uv_async_t async;

    /* Guards the fields below; the thread owns the arena while there is a batch. */
    uv_mutex_t mutex;
    uv_cond_t wakeup;
    struct arena *arena;
    Bytes batch;
    bool has_batch, written, stopping;
    struct error failure;
};

static void write_batch(struct writer *writer)
{
    const Batch *batch = batch__unpack(NULL, writer->batch.len, writer->batch.data);
    INVARIANT(batch != NULL);
    for (bool done = false; !done && !writer->stopping;) {
        struct error error;
        uv_mutex_unlock(&writer->mutex);
        done = store_write(writer->store, batch, &error);
        uv_mutex_lock(&writer->mutex);
        writer->written = done;
        writer->has_batch = !done;
        if (!done)
            writer->failure = error;
        uv_async_send(&writer->async);
        if (!done && !writer->stopping)
            uv_cond_timedwait(&writer->wakeup, &writer->mutex, RETRY_NS);
    }
    batch__free_unpacked((Batch *)batch, NULL);
}

static void work(void *context)
{
    struct writer *writer = context;
    uv_mutex_lock(&writer->mutex);
    while (!writer->stopping) {
        if (writer->has_batch)
            write_batch(writer);
        else
            uv_cond_wait(&writer->wakeup, &writer->mutex);
    }
    uv_mutex_unlock(&writer->mutex);
}

static void on_result(uv_async_t *async)
{
    struct writer *writer = CONTAINER_OF(async, struct writer, async);
    uv_mutex_lock(&writer->mutex);
    bool written = writer->written;
    struct error failure = writer->failure;
    writer->written = false;
    writer->failure.text[0] = '\0';
    uv_mutex_unlock(&writer->mutex);
    if (written || failure.text[0])
        writer->report(writer->context, written ? NULL : failure.text);
}

struct writer *writer_create(uv_loop_t *loop, struct store *store, writer_report_fn *report,
                             void *context)
{
    struct writer *writer = must_alloc(sizeof *writer);
    *writer = (struct writer){
        .store = store, .report = report, .context = context, .arena = arena_create()};
    INVARIANT(uv_mutex_init(&writer->mutex) == 0 && uv_cond_init(&writer->wakeup) == 0 &&
              uv_async_init(loop, &writer->async, on_result) == 0 &&
              uv_thread_create(&writer->thread, work, writer) == 0);
    return writer;
}

void writer_write(struct writer *writer, Bytes batch)
{
    uv_mutex_lock(&writer->mutex);
    INVARIANT(!writer->has_batch);
    arena_reset(writer->arena);
    writer->batch = pb_copy_bytes(writer->arena, batch);
    writer->has_batch = true;
    uv_mutex_unlock(&writer->mutex);
    uv_cond_signal(&writer->wakeup);
}

void writer_stop(struct writer *writer)
{
    uv_mutex_lock(&writer->mutex);
    writer->stopping = true;
    uv_mutex_unlock(&writer->mutex);
    uv_cond_signal(&writer->wakeup);
    uv_thread_join(&writer->thread);
}

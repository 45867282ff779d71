#include "process/blocking.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/list.h"

#define THREADS_PER_KIND 8
#define STACK_BYTES (1 << 20)

struct call {
    struct link link;
    uv_async_t async;
    uv_work_t *work;
    uv_work_cb run;
    uv_after_work_cb done;
};

/* The last thread stays, since hooks may use up the limit on tasks. The others live only while
 * there are calls. */
struct pool {
    struct link waiting;
    size_t threads;
    bool has_idle_thread;
};

static struct pool pools[BLOCKING_KINDS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER;

static struct call *take(struct pool *pool)
{
    pthread_mutex_lock(&mutex);
    while (pool->threads == 1 && list_is_empty(&pool->waiting)) {
        pool->has_idle_thread = true;
        pthread_cond_wait(&queued, &mutex);
    }
    struct call *call = LIST_FIRST(struct call, &pool->waiting, link);
    if (call)
        link_remove(&call->link);
    else
        pool->threads--;
    pthread_mutex_unlock(&mutex);
    return call;
}

static void *serve(void *pool)
{
    for (struct call *call; (call = take(pool));) {
        call->run(call->work);
        uv_async_send(&call->async);
    }
    return NULL;
}

static void on_closed(uv_handle_t *async)
{
    free(CONTAINER_OF(async, struct call, async));
}

static void on_done(uv_async_t *async)
{
    struct call *call = CONTAINER_OF(async, struct call, async);
    uv_close((uv_handle_t *)async, on_closed);
    call->done(call->work, 0);
}

static bool start_thread(struct pool *pool)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool started = pthread_create(&thread, &attributes, serve, pool) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void blocking_queue(uv_loop_t *loop, enum blocking_kind kind, uv_work_t *work, uv_work_cb run,
                    uv_after_work_cb done)
{
    struct pool *pool = &pools[kind];
    struct call *call = must_alloc(sizeof *call);
    *call = (struct call){.work = work, .run = run, .done = done};
    work->loop = loop;
    INVARIANT(uv_async_init(loop, &call->async, on_done) == 0);
    pthread_mutex_lock(&mutex);
    list_append(&pool->waiting, &call->link);
    if (pool->has_idle_thread)
        pthread_cond_broadcast(&queued);
    else
        pool->threads += pool->threads < THREADS_PER_KIND && start_thread(pool);
    pool->has_idle_thread = false;
    INVARIANT(pool->threads > 0);
    pthread_mutex_unlock(&mutex);
}

void blocking_start(void)
{
    pthread_mutex_lock(&mutex);
    for (struct pool *pool = pools; pool < pools + BLOCKING_KINDS; pool++)
        pool->threads += start_thread(pool);
    pthread_mutex_unlock(&mutex);
}

/* Runs calls that may wait for a directory service or DNS. They have threads of their own, so they
 * starve neither libuv's pool, which reads the scheduler, nor each other. */
#pragma once

#include <uv.h>

enum blocking_kind {
    BLOCKING_CALLERS,   /* who a client is */
    BLOCKING_LOGINS,    /* the same for one on another host, through munged */
    BLOCKING_SCHEDULER, /* the users of a reservation */
    BLOCKING_CHECKS,
    BLOCKING_HOSTS,
    BLOCKING_KINDS,
};

/* Starts one thread of each kind now, so that a later call does not depend on starting one. */
void blocking_start(void);

/* Like uv_queue_work. Calls of one kind start in order, a few at a time. */
void blocking_queue(uv_loop_t *loop, enum blocking_kind kind, uv_work_t *work, uv_work_cb run,
                    uv_after_work_cb done);

/* Finding the newest chosen record of an id, from any peer. Nothing is written.
 *
 * A chosen record is the newest once a majority of its jury has accepted nothing later. */
#pragma once

#include "runtime/task.h"

/* A read has ended by then. */
#define READ_MS_MAX 6000

enum found {
    FOUND_NEWEST,
    FOUND_CHOSEN, /* no majority could be had to say that it is the newest */
    FOUND_FINAL,
    FOUND_NOTHING,   /* no peer that could know of it does */
    FOUND_UNDECIDED, /* it is being created, or those who would know do not answer */
};

/* `record` is NULL unless one was found, and is borrowed for the step. */
typedef void read_done_fn(void *parent, enum found found, const Record *record);

/* `id` must be valid. `done` is never called from within this. */
void read_start(struct task *parent, const char *id, read_done_fn *done);

/* The same for an audit, which the simulator counts apart. */
void read_audit(struct task *parent, const char *id, read_done_fn *done);

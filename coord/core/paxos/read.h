/* Quorum reads: any peer can find the newest chosen record of an id, without a write.
 *
 * A chosen record is the newest if a quorum of its jury has accepted nothing later. */
#pragma once

#include "runtime/task.h"

/* No read takes longer than this. */
#define READ_MS_MAX 6000

enum found {
    FOUND_NEWEST,
    FOUND_CHOSEN, /* no quorum could confirm that it is the newest */
    FOUND_FINAL,
    FOUND_NOTHING,   /* all peers that could know the id say that they do not */
    FOUND_UNDECIDED, /* it is being created, or those who would know do not answer */
};

/* `record` is NULL unless one was found, and is borrowed for the step. */
typedef void read_done_fn(void *parent, enum found found, const Record *record);

/* `id` must be valid. `done` is never called from within this. */
void read_start(struct task *parent, const char *id, read_done_fn *done);

/* Does the same for an audit, which the simulator counts separately. */
void read_audit(struct task *parent, const char *id, read_done_fn *done);

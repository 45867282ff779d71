/* Finds the newest record of the reservation that a client names, by id or by name. */
#pragma once

#include "runtime/task.h"

struct lookup_result {
    const Record *record; /* borrowed for the step; NULL if none was found */
    bool is_newest;       /* a quorum of its jury has confirmed that */
    const Reply *failure; /* set if `record` is NULL */
};

/* Becomes the parent's child, and borrows the request's id and caller for as long. `done` is never
 * called from within this. */
void lookup_start(struct task *parent, const Request *request,
                  void (*done)(void *parent, struct lookup_result result));

/* Forwards an alter or delete to the reservation's owner, or to the juror that takes over. */
#pragma once

#include "runtime/task.h"

/* Becomes the parent's child. Copies the request, whose id must be that of `record`. The reply is
 * borrowed for the step, and `done` is never called from within this. */
void forward_start(struct task *parent, const Request *request, const Record *record,
                   void (*done)(void *parent, const Reply *reply));

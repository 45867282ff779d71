/* Counts what a user has on all peers that answer, for the limits on active reservations and open
 * requests. */
#pragma once

#include "runtime/task.h"

/* With neither a refusal nor `is_contended` the create may go ahead. `is_contended` means that it
 * would pass the limit only together with others that are not decided yet. */
typedef void user_count_fn(void *parent, const Reply *refusal, bool is_contended);

/* Whether any such limit applies to the create. */
bool user_count_is_needed(const struct core *core, const Request *request);

/* Becomes the parent's child, and borrows the request. */
void user_count_start(struct task *parent, const Request *request, user_count_fn *done);

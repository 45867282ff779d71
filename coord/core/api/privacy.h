/* On a private site, every answer to a user who is no operator passes plan/redaction.h. */
#pragma once

#include "runtime/task.h"

/* Marks the caller if the site is private for them. */
void privacy_classify(struct core *core, Caller *caller);

/* Has the answer to this ticket redacted for that caller, who is copied. A second call replaces the
 * first. */
void privacy_watch(struct core *core, uint64_t ticket, const Request *request);

const Reply *privacy_on_answer(struct core *core, uint64_t ticket, const Reply *reply);

/* Who the caller is, for plan/redaction.h. It is in the step's arena, and borrows from the caller.
 */
Memberships *privacy_viewer(struct core *core, const Caller *caller);

/* What the scheduler says of a reservation's users: whether it takes them, and in which queues.
 *
 * Every booking gets a new answer, so that a user who has just been added is not refused. Its holds
 * and resv's own repairs use one that is up to a minute old. */
#pragma once

#include "runtime/peers.h"

/* Defers the message until there is an answer for the access, and returns true; or returns false if
 * there is one, or no need of one. `booking` is the token of one that needs an answer of its own,
 * or 0. */
bool admission_defer(struct core *core, const struct peer *from, const Message *message,
                     const Access *access, const char *booker, uint64_t booking,
                     handler_fn *resume);

/* Whether the message waits for an answer. */
bool admission_has_deferred(struct core *core, const struct peer *from, const Message *message,
                            const Access *access, const char *booker);

/* The last answer, borrowed for the step; NULL if there is none, or no need of one. */
const Admission *admission_find(struct core *core, const Access *access, const char *booker);

bool admission_admits(const Admission *admission, const Job *job);

void admission_on_answer(struct core *core, const struct event *event);
void admission_destroy(struct core *core);

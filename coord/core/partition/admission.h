/* Asks the scheduler whether it accepts a reservation's users, and in which queues.
 *
 * Every booking asks again, so that a user who has just been added is not refused. The booking's
 * holds, and repairs, reuse an answer that is up to a minute old. */
#pragma once

#include "runtime/peers.h"

/* Defers the message until the scheduler has answered for this access, and returns true. Returns
 * false if an answer is cached or none is needed. `booking` is the token of a booking that needs a
 * fresh answer, or 0. */
bool admission_defer(struct core *core, const struct peer *from, const Message *message,
                     const Access *access, const char *booker, uint64_t booking,
                     handler_fn *resume);

/* Whether the message waits for an answer. */
bool admission_has_deferred(struct core *core, const struct peer *from, const Message *message,
                            const Access *access, const char *booker);

/* Returns the cached answer, in the step's arena, or NULL if there is none or none is needed. */
const Admission *admission_find(struct core *core, const Access *access, const char *booker);

bool admission_admits(const Admission *admission, const Job *job);

void admission_on_answer(struct core *core, const struct event *event);
void admission_destroy(struct core *core);

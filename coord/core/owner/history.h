/* Adds history entries, and events for hooks and mail, to a draft. The additions live in the step's
 * arena. */
#pragma once

#include "runtime/context.h"

/* `caller` is NULL when resv acts by itself. */
void history_add(struct core *core, Record *draft, const Caller *caller, const char *action,
                 const char *detail);

/* Returns a refusal if the request's retry key was used for a different change, and else NULL. */
Reply *history_refuse_key(struct core *core, const Record *record, const Caller *caller,
                          uint64_t fingerprint);

/* Whether the record has mail to send, as a request always has, or any peer that may become its
 * owner has hooks. */
bool history_has_listeners(struct core *core, const Record *record);

/* `slot` may be NULL. Does nothing if no one listens. */
void history_queue_event(struct core *core, Record *draft, const char *event, const Slot *slot,
                         const char *detail);

/* Adds both a history entry by resv itself and a pending event, each named `event`. */
void history_add_event(struct core *core, Record *draft, const char *event, const Slot *slot,
                       const char *detail);

/* Adds `degrade` or `repair` if the draft's health differs from that of the record before it. */
void history_note_health(struct core *core, Record *draft, const Record *before,
                         const char *remedy);

/* Describes the difference for the history, as in "end 2027-03-01T14:00:00Z; gains n[3-4]; loses
 * n1". */
char *history_difference(struct core *core, const Record *before, const Record *after);

/* What a write adds to a record besides its content: history, and events for hooks and mail.
 * These change a draft, with additions in the step's arena. */
#pragma once

#include "runtime/context.h"

/* `caller` is NULL when resv acts by itself. */
void history_add(struct core *core, Record *draft, const Caller *caller, const char *action,
                 const char *detail);

/* NULL unless the record's history has the request's retry key for another change. */
Reply *history_refuse_key(struct core *core, const Record *record, const Caller *caller,
                          uint64_t fingerprint);

/* Whether anyone who may come to own the record has hooks to run or mail to send. */
bool history_has_listeners(struct core *core, const Record *record);

/* `slot` may be NULL. Does nothing if no one listens. */
void history_queue_event(struct core *core, Record *draft, const char *event, const Slot *slot,
                         const char *detail);

/* A deed of resv's own and a notice, both named `event`. */
void history_add_event(struct core *core, Record *draft, const char *event, const Slot *slot,
                       const char *detail);

/* Adds `degrade` or `repair` if the draft's health differs from that of the record before it. */
void history_note_health(struct core *core, Record *draft, const Record *before,
                         const char *remedy);

/* What differs, for the history: "end 2027-03-01T14:00:00Z; +n[3-4] -n1". */
char *history_difference(struct core *core, const Record *before, const Record *after);

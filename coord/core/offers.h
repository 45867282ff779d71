/* A partition's answer to "what do you have?", and the order among rival requests. */
#pragma once

#include "core/state.h"
#include "plan/vacancy.h"

void offers_on_inquiry(struct core *core, struct peer *from, const Message *message);
void offers_on_withdraw(struct core *core, struct peer *from, const Message *message);

/* The same as offers_on_inquiry once the scheduler has been looked at, and once it has also been
 * asked about the users. */
void offers_after_look(struct core *core, struct peer *from, const Message *message);
void offers_answer(struct core *core, struct peer *from, const Message *message);

/* Whether wants that came from another peer can be used. */
bool offers_wants_are_valid(Want *const *wants, size_t count);

/* One request's view of this partition. `seniority` may be NULL: it then yields to none. */
struct view offers_view(struct core *core, const char *id, Kind kind, const Seniority *seniority,
                        const Admission *admission);

/* What it can have. Adds what is known here of the slot to the view and the want. */
struct vacancy offers_vacancy(struct core *core, struct view *view, Want *want);

/* Stops keeping nodes for that request; for all, if NULL. */
void offers_withdraw(struct core *core, const Seniority *seniority);

/* Soon tells the owners that wait for nodes that some may have come free. */
void offers_note_freed(struct core *core);

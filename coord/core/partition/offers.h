/* A partition's answer to "what do you have?", and the order among rival requests. */
#pragma once

#include "plan/vacancy.h"
#include "runtime/peers.h"

void offers_on_inquiry(struct core *core, const struct peer *from, const Message *message);
void offers_on_withdraw(struct core *core, const struct peer *from, const Message *message);

/* Whether wants that came from another peer can be used. */
bool offers_wants_are_valid(Want *const *wants, size_t count);

/* One request's view of this partition. `seniority` may be NULL: it then yields to none. */
struct view offers_view(struct core *core, const char *id, Kind kind, const Seniority *seniority,
                        const Admission *admission);

/* What it can have. Adds what is known here of the slot to the view and the want. */
struct vacancy offers_vacancy(struct core *core, struct view *view, Want *want);

/* Stops keeping nodes for that request; for all, if NULL. */
void offers_withdraw(struct core *core, const Seniority *seniority);

/* Whether this partition has the wanted count, in nodes that no other partition's can be better
 * than. */
bool offers_fit_here(struct core *core, Want *want, Kind kind, const Seniority *seniority);

/* Answers inquiries with offers of free nodes, and lets the older of two competing requests go
 * first. */
#pragma once

#include "plan/license_stock.h"
#include "runtime/peers.h"

void offers_on_inquiry(struct core *core, const struct peer *from, const Message *message);
void offers_on_withdraw(struct core *core, const struct peer *from, const Message *message);

/* Whether wants from another peer are well-formed. */
bool offers_wants_are_valid(Want *const *wants, size_t count);

/* Returns one request's view of this partition. With a NULL `seniority` it yields to no other
 * request. */
struct view offers_view(struct core *core, const char *id, Kind kind, const Seniority *seniority,
                        const Admission *admission);

/* Finds the nodes that the want can have. Also fills in the view and the want with what this
 * partition knows of the slot. */
struct vacancy offers_vacancy(struct core *core, struct view *view, Want *want);

/* Stops keeping nodes for that request, or with NULL for any request. */
void offers_withdraw(struct core *core, const Seniority *seniority);

/* Whether this partition has the wanted number of nodes free in the best tier, so that no other
 * partition needs to be asked. */
bool offers_fit_here(struct core *core, Want *want, Kind kind, const Seniority *seniority);

/* Call it after offers_vacancy, with the same view and want. */
struct license_stock offers_licenses(struct core *core, const struct view *view, const Want *want);

/* After a lost disk the calendar lacks claims until their owners have held them again. */
bool offers_may_lack_claims(const struct core *core);

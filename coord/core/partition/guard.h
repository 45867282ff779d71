/* This partition's own rules for its nodes, whichever peer the client reached: its limits for
 * self-service, whose jobs and accounts a user may name, and its admit hook. Results live in the
 * step's arena. */
#pragma once

#include "runtime/peers.h"

/* Who asks, as an inquiry or a hold says it. */
struct applicant {
    const char *id; /* of the reservation; "" if it has none yet */
    const Caller *caller;
    const char *booker;
    const Admission *admission; /* NULL if there is none */
};

/* Why the applicant may not have what is wanted; NULL if they may. An inquiry's counts are only
 * wishes, so they are checked only with `is_hold`. */
char *guard_refusal(struct core *core, const struct applicant *applicant, Want *const *wants,
                    size_t count, bool is_hold);

/* Lowers an offer by count to what the applicant may have. `availability` may be NULL. */
void guard_limit_offer(struct core *core, const struct applicant *applicant, const Want *want,
                       SlotOffer *offer, Availability *availability);

/* The accounts that the claim counts against: those that are named, or else the booker's default.
 */
char *guard_accounts(const struct applicant *applicant, char *named);

/* Defers the hold until the admit hook has answered, and returns true. Otherwise sets *refusal to
 * what the hook said against it, or to NULL. */
bool guard_awaits_hook(struct core *core, const struct peer *from, const Message *message,
                       handler_fn *resume, const char **refusal);

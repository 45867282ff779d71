/* Enforces this partition's own rules, whichever peer the client reached: its self-service limits,
 * whose jobs and accounts a user may name, and its admit hook. Results live in the step's arena. */
#pragma once

#include "plan/vacancy.h"
#include "runtime/peers.h"

/* Who asks for nodes, as stated in an inquiry or a hold. */
struct applicant {
    const char *id; /* of the reservation; "" if it has none yet */
    const Caller *caller;
    const char *booker;
    const Admission *admission; /* NULL if there is none */
    bool is_granted, approves;
};

/* From an Inquiry or a Hold. */
#define APPLICANT_OF(id, message, admission) \
    ((struct applicant){id, (message)->caller, (message)->booker, admission, \
                        (message)->is_granted, (message)->approves})

/* Returns why the applicant may not have what they want, or NULL if they may. An inquiry's node
 * counts are only upper bounds, so counts are checked only with `is_hold`. */
char *guard_refusal(struct core *core, const struct applicant *applicant, Want *const *wants,
                    size_t count, bool is_hold);

/* Lowers an offer by count to what the applicant may have. `availability` may be NULL. */
void guard_limit_offer(struct core *core, const struct applicant *applicant, const Want *want,
                       SlotOffer *offer, Availability *availability);

/* Returns the accounts that the claim is charged to: those named, or else the booker's default. */
char *guard_accounts(const struct applicant *applicant, char *named);

/* Defers the hold until the admit hook has answered, and returns true. Otherwise sets *refusal to
 * the hook's reason for refusing, or to NULL. */
bool guard_awaits_hook(struct core *core, const struct peer *from, const Message *message,
                       handler_fn *resume, const char **refusal);

/* Has the view keep to max_share, if that applies. */
void guard_limit_view(struct core *core, const struct applicant *applicant, struct view *view);

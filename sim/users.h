/* Models an ordinary user, who sends both what operators send and forged requests, and checks that
 * the partitions' rules hold. */
#pragma once

#include "sim/ledger.h"

/* Gives the host its limits for self-service and its admit hook, if it has any. */
void users_configure(const struct host *host, struct core_config *config);

/* Now and then makes the request the ordinary user's, and may then forge some of it. `record` is
 * what it is about; NULL for a create. */
void users_draw(struct world *world, Request *request, const Record *record);

/* Adds the booking user's accounts to the admission. */
void users_add_accounts(const struct host *host, const char *booker, const Access *access,
                        Admission *admission);

/* Why the host's admit hook refuses it; NULL if it does not. */
const char *users_hook_refusal(const AdmitCall *call);

/* What the user has gained by a chosen record, and may not have; NULL if nothing. */
const char *users_problem(struct checker *checker, const Record *record);

/* Whether the site is private, and the record is none of the caller's. */
bool users_is_hidden(const struct call *call, const Record *record);

/* Says so if a record in the call's reply shows what is hidden; else NULL. */
const char *users_problem_of_reply(const struct call *call, const Record *record);

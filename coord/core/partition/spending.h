/* What each payer's self-service bookings have of this partition, for budgets. Claims are indexed
 * by payer, and the time that a claim has had is stored in the write that drops it. */
#pragma once

#include "runtime/context.h"

struct claim;

/* Makes it a self-service claim of these payers, which are given with commas between. */
void spending_add_claim(struct core *core, struct claim *claim, const char *payers);

/* Charges the time that the claim has had. Call this before it is freed. */
void spending_remove_claim(struct core *core, struct claim *claim);

/* As they were given; "" if the claim has none. It is in the step's arena. */
char *spending_payers(struct core *core, const struct claim *claim);

/* Adds the amounts for the query's payers and days to the reply. Held claims count too. */
void spending_report(struct core *core, const char *id, const SpendingQuery *query, Reply *reply);

bool spending_load(struct core *core, const char *payer, Bytes value);
void spending_destroy(struct core *core);

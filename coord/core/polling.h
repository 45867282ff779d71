/* When to look at the scheduler, and the questions that wait for a look. */
#pragma once

#include "core/state.h"

/* Takes a look that begins after this call. */
void polling_refresh(struct core *core);

/* `inventory` is NULL if the look failed. */
void polling_on_result(struct core *core, const Inventory *inventory, const char *why);

/* Why the scheduler cannot be relied on just now; "" if it can. */
char *polling_trouble(struct core *core);

/* Parks an inquiry or survey until a new look, and returns true; or false if there is no need. */
bool polling_defer(struct core *core, struct peer *from, const Message *message);

void polling_destroy(struct core *core);

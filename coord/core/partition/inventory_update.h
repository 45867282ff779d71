/* Applies the result of a poll. Running jobs and foreign reservations go into the calendar. */
#pragma once

#include "runtime/context.h"

/* `inventory` is NULL if the poll failed. */
void inventory_on_poll(struct core *core, const Inventory *inventory, const char *why);

void inventory_destroy(struct core *core);

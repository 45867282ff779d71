/* Models what people do directly in a scheduler, without resv. Each action does nothing if it is
 * not possible. */
#pragma once

#include "sim/scheduler.h"

/* Makes a foreign reservation. If `name` is not NULL, it is a name that resv might use too. */
bool outsiders_book(struct scheduler *scheduler, const char *name, nodemask nodes, int64_t start,
                    int64_t end);

/* Removes the foreign reservations with such names: all, or those that no poll has shown yet. After
 * a crash, resv could not tell the latter from natives that it had just created. */
void outsiders_remove_lookalikes(struct scheduler *scheduler, bool all);

/* Moves its end, or changes its users. */
void outsiders_edit(struct scheduler *scheduler, struct native *native, int64_t seconds);

void outsiders_start_job(struct scheduler *scheduler, int64_t seconds);

/* It waits for ever. NULL if there is no room for another job. */
struct job *outsiders_queue_job(struct scheduler *scheduler, const struct native *native,
                                uint32_t nodes);

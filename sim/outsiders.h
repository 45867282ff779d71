/* What people do in a scheduler behind resv's back. Each may find that it cannot. */
#pragma once

#include "sim/scheduler.h"

/* With a `name`, it is one that resv might use too. */
bool outsiders_book(struct scheduler *scheduler, const char *name, nodemask nodes, int64_t start,
                    int64_t end);

/* Those with such a name go: all, or those that no look has shown yet. resv could not tell the
 * latter from natives of its own that a crash has kept it from hearing of. */
void outsiders_withdraw_namesakes(struct scheduler *scheduler, bool all);

/* Moves its end, or changes its users. */
void outsiders_edit(struct scheduler *scheduler, struct native *native, int64_t seconds);

void outsiders_start_job(struct scheduler *scheduler, int64_t seconds);

/* It waits for ever. NULL if there is no room for another job. */
struct job *outsiders_queue_job(struct scheduler *scheduler, const struct native *native,
                                uint32_t nodes);

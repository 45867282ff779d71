/* Which of the schedulers' accounts a user belongs to. */
#pragma once

#include "runtime/peers.h"
#include "runtime/task.h"

/* Asks every partition, or uses what they said within the last minute. Becomes the parent's child,
 * and never calls `done` from within this. The accounts are borrowed for the step. */
void memberships_start(struct task *parent, const char *user,
                       void (*done)(void *parent, struct words accounts, struct words silent));

/* Answers for this partition. */
void memberships_on_local(struct core *core, const struct peer *from, const Message *message);

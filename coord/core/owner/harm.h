/* What a client's alter or delete does to the reservation's jobs. Results live in the step's arena.
 */
#pragma once

#include "placement/plans.h"

JobPolicy harm_policy(const Request *request);

/* A reply with those of the surveyed jobs that notice the change from `current` to the booking's
 * draft. The booking's plans, if it has any, must be placed. */
Reply *harm_find(const struct booking *booking, const Request *request, const Record *current,
                 const Reply *known);

/* NULL unless a job would lose its reservation and the request does not say what becomes of it, or
 * one would be harmed and the request forbids that. */
Reply *harm_refuse(struct core *core, const Request *request, const char *id,
                   const Reply *affected);

/* For the history: "cancels jobs 7@alpha,8@alpha". "" if no job is harmed. */
char *harm_describe(struct core *core, const Request *request, const Reply *affected);

/* Works out what an alter or delete does to the reservation's jobs. Results live in the step's
 * arena. */
#pragma once

#include "placement/plans.h"

JobPolicy harm_policy(const Request *request);

/* Returns a reply with those of `reported` jobs that the change from `current` to the booking's
 * draft affects. The booking's plans, if it has any, must be placed. */
Reply *harm_find(const struct booking *booking, const Request *request, const Record *current,
                 const Reply *reported);

/* Refuses the request if a job would lose its reservation and the request does not say what becomes
 * of it, or if a job would be harmed and the request forbids that. Otherwise returns NULL. */
Reply *harm_refuse(struct core *core, const Request *request, const char *id,
                   const Reply *affected);

/* For the history: "cancels jobs 7@alpha,8@alpha". "" if no job is harmed. */
char *harm_describe(struct core *core, const Request *request, const Reply *affected);

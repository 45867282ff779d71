/* Authorisation. Each check returns NULL, or the refusal, in the step's arena. */
#pragma once

#include "runtime/context.h"

/* Checks all that can be told from the request alone. */
Reply *rights_check(struct core *core, const Request *request);

/* Whether the caller may change or delete that reservation at all. */
Reply *rights_check_record(struct core *core, const Caller *caller, const Record *record);

/* Checks for changes that only operators may make. It does not depend on this peer's limits. */
Reply *rights_check_alter(struct core *core, const Request *request, const Record *current);

/* Checks a create, or an alter of `current`, against this peer's self-service limits. create.c
 * checks max_active. */
Reply *rights_check_limits(struct core *core, const Request *request, const Record *current);

/* Checks one window's size, for a job's reservation whose size is known only after placement. */
Reply *rights_check_size(struct core *core, const Caller *caller, uint32_t nodes, int64_t duration);

/* Returns the refusal for a limit, with that message, or NULL if `why` is NULL. */
Reply *rights_refuse(struct core *core, const char *why);

/* Whether the request may change something. */
bool rights_is_change(const Request *request);

/* If only a limit stands in the way of a create, returns the refusal with the advice to make a
 * request. Otherwise returns the reply as it is. */
const Reply *rights_offer_request(struct core *core, const Request *request, const Reply *reply);

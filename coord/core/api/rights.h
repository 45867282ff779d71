/* Who may do what. Each returns NULL, or the refusal. */
#pragma once

#include "runtime/context.h"

/* All that can be told from the request alone. */
Reply *rights_check(struct core *core, const Request *request);

/* Whether the caller may change or delete that reservation at all. */
Reply *rights_check_record(struct core *core, const Caller *caller, const Record *record);

/* What only operators may make of a record, at whichever peer. */
Reply *rights_check_alter(struct core *core, const Request *request, const Record *current);

/* This peer's limits for self-service, on a create, or on an alter of `current`. The number of the
 * user's other reservations is counted when the create's turn comes. */
Reply *rights_check_limits(struct core *core, const Request *request, const Record *current);

/* The same for one window, whose size only its job has told. */
Reply *rights_check_size(struct core *core, const Caller *caller, uint32_t nodes, int64_t duration);

/* A refusal with those words; NULL for none. */
Reply *rights_refuse(struct core *core, const char *why);

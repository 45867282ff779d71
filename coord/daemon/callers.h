/* Works out who a caller is, and with what rights. It may block, so keep it off the loop. */
#pragma once

#include <sys/types.h>

#include "proto/pb.h"

/* Root and the daemon's own user are always operators. */
bool callers_is_privileged(uid_t uid);

/* Fills in the user, the groups and is_operator, in the arena. */
void callers_identify(struct arena *arena, uid_t uid, struct words operators, Caller *caller);

/* The same for the user that the caller names. One that this host does not know gets no rights. */
void callers_identify_named(struct arena *arena, struct words operators, Caller *caller);

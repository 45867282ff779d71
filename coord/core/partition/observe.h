/* In observe mode a peer logs what it would do to the scheduler, instead of doing it. */
#pragma once

#include "runtime/context.h"

/* Returns a line such as "create R1.alpha on n[1-4] for 2027-03-01 08:00 to 12:00 UTC". */
char *observe_describe(struct arena *arena, const NativeOp *op);

void observe_log(struct core *core, const char *line);

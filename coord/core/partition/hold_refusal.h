/* The answers of a partition that does not hold. They live in the step's arena. */
#pragma once

#include "runtime/context.h"

Held *hold_refusal(struct core *core, Held__Verdict verdict, const char *why);

/* A refusal for good, with the code that the client gets. */
Held *hold_prohibition(struct core *core, char *code, const char *why);

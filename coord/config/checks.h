/* The key "health" of resvd.json. docs/health.md describes it. */
#pragma once

#include "config/config.h"

/* Errors go to the document. */
void checks_read(Policy *policy, struct value list);

/* The key "actions". */
void checks_read_actions(Policy *policy, struct value actions);

/* The issuer's work: from a client's request to the first record. DESIGN.md, "Create". */
#pragma once

#include "runtime/reply.h"

/* For a request that has passed the door. Copies it, and answers it in the end. */
void create_start(struct core *core, struct origin origin, const Request *request);

/* How many windows this user's unanswered requests may add. */
uint32_t create_count_under_way(struct core *core, const char *user);

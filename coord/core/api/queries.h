/* Answers a client's reads by asking the peers and merging their replies. */
#pragma once

#include "runtime/reply.h"

/* Copies the request, and replies when done. */
void queries_start(struct core *core, struct origin origin, const Request *request);

/* A client's reads: asking the peers, and merging what they say. */
#pragma once

#include "runtime/reply.h"

/* Copies the request, and answers it in the end. */
void queries_start(struct core *core, struct origin origin, const Request *request);

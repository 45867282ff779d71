/* A client's request at the peer that it reached: find the reservation, then read or forward. */
#pragma once

#include "runtime/context.h"

/* Copies the request, and answers it in the end. */
void requests_start(struct core *core, uint64_t ticket, const Request *request);

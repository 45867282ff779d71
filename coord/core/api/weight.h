/* Estimates the memory that a request will need, before any work is done for it. */
#pragma once

#include "runtime/context.h"

/* In bytes. The request must be valid. */
size_t weight_of_request(struct core *core, const Request *request);

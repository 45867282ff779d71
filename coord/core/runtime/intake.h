/* Bounds the memory of the clients' requests under way. A request that would exceed the bound waits
 * for its turn. Reads, users' changes and operators' changes wait apart, and light requests never
 * wait. Large patches to one reservation go one at a time. */
#pragma once

#include "runtime/context.h"

/* The most memory that one request may need. */
#define INTAKE_WEIGHT_MAX ((size_t)128 << 20)

/* `waited_too_long` asks for a refusal. Either way the request must be answered. */
typedef void intake_fn(struct core *core, uint64_t ticket, const Request *request,
                       bool waited_too_long);

/* `weight` estimates the memory that the request needs. Calls `start` now, or later with a copy. */
void intake_admit(struct core *core, uint64_t ticket, const Request *request, size_t weight,
                  bool is_change, intake_fn *start);

/* Call this when a client's request is answered. */
void intake_release(struct core *core, uint64_t ticket);

void intake_destroy(struct core *core);

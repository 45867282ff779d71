/* The issuer's work, from a client's request to the first record. DESIGN.md, "One booking, file by
 * file". */
#pragma once

#include "runtime/reply.h"

/* The request must have been through the checks of door.h. Copies it, and replies when done. With a
 * `refusal` it books nothing, and replies with that unless the retry key has been booked already.
 */
void create_start(struct core *core, struct origin origin, const Request *request,
                  const Reply *refusal);

/* How many windows this user's creates that are under way may add, or else how many requests. */
uint32_t create_count_under_way(struct core *core, const char *user, bool are_requests);

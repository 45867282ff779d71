/* Resolves HOST:PORT off the loop, and remembers the answers. ZeroMQ is given only numbers, since
 * it would resolve a name on the one thread that serves all its connections. */
#pragma once

#include <uv.h>

#include "base/text.h"

struct resolved {
    struct words
        endpoints;     /* for ZeroMQ, those of IPv4 first. Kept while the name fails to resolve */
    const char *error; /* of the last lookup; NULL if it worked, or has not ended */
    bool is_number, is_loopback;
};

struct resolver;

/* It lives as long as the process. `on_answer` is called on the loop after each lookup. */
struct resolver *resolver_create(uv_loop_t *loop, void (*on_answer)(void *context), void *context);

/* Returns what is known, which is borrowed until the loop next runs. Starts the address's first
 * lookup; a number is resolved at once. */
const struct resolved *resolver_find(struct resolver *resolver, const char *address);

/* Looks the name up again, unless that is under way or has just been done. */
void resolver_refresh(struct resolver *resolver, const char *address);

/* Looks it up at once. This blocks, so it is for the time before the loop runs. */
void resolver_prime(struct resolver *resolver, const char *address);

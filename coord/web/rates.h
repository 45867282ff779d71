/* How often each caller may ask: a burst at once, and then a steady rate. Threads may share it. */
#pragma once

#include "base/arena.h"

#define RATE_BURST 300
#define RATE_PER_SECOND 30

/* Its size is fixed, so two callers may now and then share one allowance. */
struct rates;

/* It lives in the arena. */
struct rates *rates_create(struct arena *arena);

/* Counts a request, unless the caller is over the limit. The clock is a monotonic one. */
bool rates_admit(struct rates *rates, const char *caller, int64_t now_us);

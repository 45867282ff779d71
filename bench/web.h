/* A visitor of a site's web server. Any thread may call these, once libcurl is set up. */
#pragma once

#include <semaphore.h>

#include "bench/site.h"

/* Reads the path to its end, and exits unless the status is 200. Each number is another visitor,
 * with a rate limit of its own. */
void web_get(const struct site *site, unsigned visitor, const char *path);

/* Opens the event stream, posts `is_open`, and returns at the first event of a booking. */
void web_await_booking(const struct site *site, unsigned visitor, sem_t *is_open);

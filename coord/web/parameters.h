/* The parameters of a URL. Each is named after the flag of the matching command. */
#pragma once

#include "base/error.h"
#include "view/usage.h"
#include "web/message.h"
#include "web/paging.h"

/* What was not given is empty, 0 or false. */
struct parameters {
    struct record_filter filter;
    struct words accounts, ids;
    const char *queue;
    enum usage_period by; /* by month, unless it is given */
    bool past, complete, allow_partial, foreign, commands;
    size_t limit; /* PAGE_SIZE_DEFAULT, unless it is given */
    struct list_cursor cursor;
    const char *bad_name; /* of the one that was refused */
};

/* `known` has the names that the route takes, with spaces between. With `is_strict` any other name
 * is refused, unless it starts with '_' as those do that only defeat caches. Times are in UTC, or
 * in the zone of "tz". */
bool parameters_read(struct arena *arena, struct pairs raw, const char *known, bool is_strict,
                     int64_t now, struct parameters *parameters, struct error *error);

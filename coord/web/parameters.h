/* The parameters of a URL. Each is named after the flag of the matching command. */
#pragma once

#include "base/error.h"
#include "view/usage.h"

/* As they came, decoded. A name without a value has "". */
struct raw_parameters {
    struct words names, values;
};

/* What was not given is empty, 0 or false. */
struct parameters {
    struct record_filter filter;
    struct words accounts;
    enum usage_period by; /* by month, unless it is given */
    bool past, complete, allow_partial;
};

/* `known` has the names that the route takes, with spaces between. With `is_strict` any other name
 * is refused, unless it starts with '_' as those do that only defeat caches. Times are in UTC. */
bool parameters_read(struct arena *arena, struct raw_parameters raw, const char *known,
                     bool is_strict, int64_t now, struct parameters *parameters,
                     struct error *error);

/* A sentence for the user that names the cause and, where there is one, the cure. */
#pragma once

#include <stdbool.h>

struct error {
    char text[1024];
};

/* Both return false, so that a failing function can end with `return error_set(...)`. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);
__attribute__((format(printf, 2, 3))) bool error_prefix(struct error *error, const char *format,
                                                        ...);

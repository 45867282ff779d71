/* Filling in a Failure. */
#pragma once

#include "proto/pb.h"

/* Returns false, so that a failing function can end with it. The code is borrowed. The message is
 * in the arena, with control characters made harmless. */
__attribute__((format(printf, 5, 6))) bool failure_set(struct arena *arena, Failure *failure,
                                                       Failure__Status status, const char *code,
                                                       const char *format, ...);

#define failure_bad_input(arena, failure, ...) \
    failure_set(arena, failure, FAILURE__STATUS__BAD_INPUT, "bad_input", __VA_ARGS__)

#define failure_refuse(arena, failure, code, ...) \
    failure_set(arena, failure, FAILURE__STATUS__REFUSED, code, __VA_ARGS__)

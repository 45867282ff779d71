/* cmocka, with an arena for each test. */
#pragma once

/* cmocka's header needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/invariant.h"
#include "base/text.h"

#define TEST(name) \
    static void name##_in(struct arena *arena); \
    static void name(void **state) \
    { \
        (void)state; \
        struct arena *arena = arena_create(); \
        name##_in(arena); \
        arena_destroy(arena); \
    } \
    static void name##_in(__attribute__((unused)) struct arena *arena)

#define assert_contains(text, part) \
    do { \
        const char *whole = (text); \
        if (!strstr(whole, part)) \
            fail_msg("'%s' is not in '%s'", part, whole); \
    } while (0)

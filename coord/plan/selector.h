/* Label selectors, taints and tolerations, by Kubernetes' rules. Results live in the arena. A label
 * is "key=value", or "key" if its value is empty. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct selector {
    struct requirement {
        char *text; /* as typed */
        char *key;
        enum {
            TEST_EXISTS,
            TEST_ABSENT,
            TEST_IN,
            TEST_NOT_IN,
            TEST_ABOVE,
            TEST_BELOW
        } test;
        struct words values;
    } * items;
    size_t count;
};

/* An empty text has no requirements. */
bool selector_parse(struct arena *arena, const char *text, struct selector *selector,
                    struct error *error);

/* The first requirement that the labels do not meet; NULL if they meet all. */
const struct requirement *selector_unmet(const struct selector *selector, struct words labels);

/* "[WEIGHT:]SELECTOR". The weight is from 1 to 100, and 1 if it is left out. */
bool preference_parse(struct arena *arena, const char *text, uint32_t *weight,
                      struct selector *selector, struct error *error);

bool label_check(const char *key, const char *value, struct error *error);

enum taint_effect {
    TAINT_ANY,
    TAINT_PREFER_NO_SCHEDULE,
    TAINT_NO_SCHEDULE,
    TAINT_NO_EXECUTE
};

/* Also a toleration, in which a NULL value and an empty key stand for any. */
struct taint {
    char *key, *value;
    enum taint_effect effect;
};

/* key[=value]:Effect */
bool taint_parse(struct arena *arena, const char *text, struct taint *taint, struct error *error);

/* key[=value][:Effect], with * for every key. */
bool toleration_parse(struct arena *arena, const char *text, struct taint *toleration,
                      struct error *error);
bool toleration_matches(const struct taint *toleration, const struct taint *taint);

/* A peer's CURVE keys, and the file that has its secret one. */
#pragma once

#include "base/error.h"

#define KEY_TEXT_LENGTH 40 /* a CURVE key in Z85 */

bool key_is_valid(const char *text);

struct key_pair {
    char public[KEY_TEXT_LENGTH + 1], secret[KEY_TEXT_LENGTH + 1];
};

struct key_pair key_generate(void);
bool key_write(const char *file, const struct key_pair *pair, struct error *error);

/* Refuses a file that anyone but its owner can read or write. */
bool key_read(const char *file, struct key_pair *pair, struct error *error);

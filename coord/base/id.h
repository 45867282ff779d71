/* Reservation ids, R42.alpha, and the names of peers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/limits.h"

#define ID_LENGTH_MAX (1 + 18 + 1 + PEER_NAME_MAX)

struct id {
    char letter;     /* R, S, M or J */
    uint64_t number; /* unique at its issuer, whatever the letter */
    char issuer[PEER_NAME_MAX + 1];
};

/* A letter, then letters, digits, '-' and '_'. No dot, so that an id's end can be found. */
bool id_is_peer_name(const char *name);

/* `id` may be NULL. */
bool id_parse(const char *text, struct id *id);

/* The natives of R42.alpha are named R42.alpha or R42.alpha.SOMETHING. Copies the id into `text`.
 */
bool id_of_native(const char *tag, char text[ID_LENGTH_MAX + 1]);

/* INI files, through inih: "key = value" lines under "[section]" headings. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* The last value of the key in that section; "" if there is none. Keys before the first heading
 * are in the section "". A key may be in any case. `text` may be NULL. */
char *ini_value(struct arena *arena, const char *text, const char *section, const char *key);

/* A section with no keys does not count. */
bool ini_has_section(struct arena *arena, const char *text, const char *section);

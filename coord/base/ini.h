/* INI files, through inih: "key = value" lines under "[section]" headings. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* The last value of the key in that section; "" if there is none. Keys before the first heading
 * are in the section "". A key may be in any case. `text` may be NULL. */
char *ini_value(struct arena *arena, const char *text, const char *section, const char *key);

/* Even if its value is empty. */
bool ini_has_key(struct arena *arena, const char *text, const char *section, const char *key);

/* The number of the first line that is neither heading, pair nor comment; 0 if there is none. */
int ini_first_bad_line(const char *text);

/* A section with no keys does not count. */
bool ini_has_section(struct arena *arena, const char *text, const char *section);

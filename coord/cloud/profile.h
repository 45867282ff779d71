/* The vendors' credential files: sections of "key = value". These calls block. */
#pragma once

#include "base/text.h"

/* The first of these that is set and not empty; "" if none is. A NULL `variable` is skipped. */
char *profile_choose(const char *given, const char *variable, const char *fallback);

/* With "~/" replaced by the home folder. */
char *profile_path(struct arena *arena, const char *path);

/* The value in that section of the file's text, which may be NULL; "" if there is none. */
char *profile_value(struct arena *arena, const char *text, const char *section, const char *key);

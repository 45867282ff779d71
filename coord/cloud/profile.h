/* Where the vendors' own tools look for a setting: the configuration, a variable, or a default. */
#pragma once

#include "base/text.h"

/* The first of these that is not empty. A NULL `variable` is skipped. */
char *profile_choose(const char *given, const char *variable, const char *fallback);

/* With "~/" replaced by the home folder. */
char *profile_path(struct arena *arena, const char *path);

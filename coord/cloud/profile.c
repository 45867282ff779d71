#include "cloud/profile.h"

#include <stdlib.h>

char *profile_choose(const char *given, const char *variable, const char *fallback)
{
    const char *set = variable ? getenv(variable) : NULL;
    return (char *)(given[0] ? given : set && set[0] ? set : fallback);
}

char *profile_path(struct arena *arena, const char *path)
{
    return text_starts(path, "~/")
               ? arena_printf(arena, "%s%s", text_or_empty(getenv("HOME")), path + 1)
               : arena_strdup(arena, path);
}

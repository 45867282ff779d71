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

char *profile_value(struct arena *arena, const char *text, const char *section, const char *key)
{
    struct words lines = text_split(arena, text_or_empty(text), "\n");
    bool inside = false;
    for (size_t i = 0; i < lines.count; i++) {
        char *line = text_trim(arena, lines.items[i]);
        if (line[0] == '[')
            inside = text_equal(
                text_trim(arena, arena_strndup(arena, line + 1, strcspn(line + 1, "]"))), section);
        else if (inside && strchr(line, '=') &&
                 text_equal(text_trim(arena, strsep(&line, "=")), key))
            return text_trim(arena, line);
    }
    return "";
}

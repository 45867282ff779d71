#include "base/error.h"

#include <stdio.h>

#include "base/text.h"

/* Errors quote input, so they are made plain and cut at a whole character. */
static void store(struct error *error, const char *format, va_list arguments, const char *rest)
{
    struct arena *arena = arena_create();
    char *text = arena_printf(arena, "%s%s", arena_vprintf(arena, format, arguments), rest);
    text = text_shorten(arena, text_escape(arena, text, ""), sizeof error->text - sizeof "...");
    snprintf(error->text, sizeof error->text, "%s", text);
    arena_destroy(arena);
}

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    store(error, format, arguments, "");
    va_end(arguments);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    store(error, format, arguments, error->text);
    va_end(arguments);
    return false;
}

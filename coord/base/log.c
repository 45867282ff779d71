#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/moment.h"
#include "base/text.h"

#define LINE_LENGTH_MAX 4000

void log_line(enum log_level level, const char *format, ...)
{
    struct arena *arena = arena_create();
    va_list arguments;
    va_start(arguments, format);
    char *text = text_shorten(arena, arena_vprintf(arena, format, arguments), LINE_LENGTH_MAX);
    va_end(arguments);
    const char *label = level == LOG_LEVEL_ERROR     ? "error: "
                        : level == LOG_LEVEL_WARNING ? "warning: "
                                                     : "";
    if (getenv("JOURNAL_STREAM"))
        fprintf(stderr, "<%d>%s%s\n", (int)level, label, text);
    else
        fprintf(stderr, "%s %s%s\n", moment_iso(arena, time(NULL)), label, text);
    arena_destroy(arena);
}

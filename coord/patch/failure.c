#include "patch/failure.h"

bool failure_set(struct arena *arena, Failure *failure, Failure__Status status, const char *code,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    failure->message = text_escape(arena, arena_vprintf(arena, format, arguments), "\n");
    va_end(arguments);
    failure->status = status;
    failure->code = pb_text(code);
    return false;
}

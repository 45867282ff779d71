#include "sched/rights.h"

void rights_report(struct rights_check *check, const char *code, const char *cure,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct finding finding = {code, arena_vprintf(check->arena, format, arguments), cure};
    va_end(arguments);
    ARENA_PUSH(check->arena, check->findings, check->count, finding);
}

#include "partition/hold_refusal.h"

Held *hold_refusal(struct core *core, Held__Verdict verdict, const char *why)
{
    Held *held = PB_NEW(core->arena, held);
    held->verdict = verdict;
    held->why = pb_text(why);
    return held;
}

Held *hold_prohibition(struct core *core, char *code, const char *why)
{
    Held *held = hold_refusal(core, HELD__VERDICT__NEVER, why);
    held->code = code;
    return held;
}

#include "plan/native.h"

#include "base/invariant.h"
#include "base/quantity.h"
#include "plan/amount.h"

void native_float_as(Native *native, const Spec *spec, int64_t now)
{
    if (!spec->floats_ahead)
        return;
    /* Slurm counts its length in minutes. */
    int64_t minutes =
        ((spec->expected_length ? spec->expected_length : 365 * DAY) + MINUTE - 1) / MINUTE;
    native->recurrence = NATIVE__RECURRENCE__FLOATING;
    native->ahead = spec->floats_ahead;
    native->start = now + spec->floats_ahead;
    native->end = native->start + minutes * MINUTE;
    native->maintenance = false;
    native->overlaps = true;
}

bool native_starts_as(const Native *have, const Native *want, int64_t now)
{
    if (native_floats(want) || MAX(have->start, want->start) <= now + NATIVE_MARGIN_SECONDS)
        return true;
    int64_t latest = have->approximate
                         ? MAX(want->start + want->maintenance, now + NATIVE_LATE_SECONDS)
                         : want->start;
    return have->start >= want->start && have->start <= latest;
}

bool native_ends_as(const Native *have, const Native *want)
{
    if (native_floats(want))
        return have->end - have->start == want->end - want->start;
    return have->end == want->end ||
           (have->approximate && want->maintenance && have->end == want->end - 1);
}

bool native_has_amount(struct arena *scratch, const Native *have, const Native *want)
{
    const struct amount *has = amount_read(scratch, have->amount),
                        *wanted = amount_read(scratch, want->amount);
    if (!has || !wanted || !have->approximate)
        return text_equal(have->amount, want->amount);
    return has->cpus == wanted->cpus && (!wanted->gpus || has->gpus == wanted->gpus) &&
           (!wanted->memory_mb || has->memory_mb == wanted->memory_mb);
}

const Native *native_with_tag(const Inventory *inventory, const char *tag)
{
    const Native *found = NULL;
    PB_EACH (Native, native, inventory, natives)
        if (text_equal(native->tag, tag) && (!found || native->start < found->start))
            found = native;
    return found;
}

char *native_adopter(const Inventory *adopted, const char *name)
{
    PB_EACH (Native, native, adopted, natives)
        if (text_equal(native->name, name))
            return native->tag;
    return NULL;
}

#include "patch/patch.h"

Alter *patch_apply(struct arena *arena, const Patch *patch, const Record *current, int64_t now,
                   Failure *failure)
{
    (void)now;
    (void)failure;
    Alter *alter = PB_NEW(arena, alter);
    alter->revision = current->revision;
    alter->spec = pb_copy(arena, current->spec);
    alter->job_policy = patch->job_policy;
    PB_EACH (Slot, slot, current, slots)
        if (!slot->ended)
            PB_ADD(arena, alter, slots, pb_copy(arena, slot));
    PB_EACH (Slot, slot, alter, slots) {
        slot->end += patch->extend;
        slot->n_shards = 0;
    }
    return alter;
}

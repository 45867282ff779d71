/* What scontrol and squeue print. */
#include "fuzz.h"
#include "sched/slurm_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool (*const readers[])(struct arena *, char *, Inventory *, struct error *) = {
        slurm_read_nodes, slurm_read_reservations, slurm_read_jobs};
    struct arena *arena = arena_create();
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        Inventory *inventory = PB_NEW(arena, inventory);
        struct error error;
        /* The core packs what it is given, and must be able to unpack it. */
        if (readers[i](arena, arena_strndup(arena, size ? (const char *)data : "", size), inventory,
                       &error))
            INVARIANT(PB_UNPACK(arena, inventory, pb_pack(arena, inventory)) != NULL);
    }
    arena_destroy(arena);
    return 0;
}

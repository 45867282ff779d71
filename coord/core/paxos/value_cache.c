#include "paxos/value_cache.h"

#include "base/hash.h"
#include "paxos/state.h"

#define CACHED_BYTES_MAX 16384

/* This many bytes of a packed record include its id and stamp. */
#define KEY_BYTES 48

const Record *value_decode(struct core *core, Bytes bytes)
{
    if (!bytes.len || bytes.len > CACHED_BYTES_MAX)
        return core->paxos->hooks->unpack(core->arena, bytes);
    struct cached_value *place =
        &core->paxos->cache[hash_bytes(bytes.len, bytes.data, MIN(bytes.len, KEY_BYTES)) %
                            COUNT_OF(core->paxos->cache)];
    if (!pb_bytes_equal(place->bytes, bytes)) {
        if (place->arena && place->used_in != core->clock->step) {
            arena_reset(place->arena);
        } else {
            arena_adopt(core->arena, place->arena);
            place->arena = arena_create();
        }
        place->bytes = pb_copy_bytes(place->arena, bytes);
        place->record = core->paxos->hooks->unpack(place->arena, bytes);
    }
    place->used_in = core->clock->step;
    return place->record;
}

void value_cache_destroy(struct core *core)
{
    for (size_t i = 0; i < COUNT_OF(core->paxos->cache); i++)
        arena_destroy(core->paxos->cache[i].arena);
}

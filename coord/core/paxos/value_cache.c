#include "paxos/value_cache.h"

#include "base/hash.h"
#include "paxos/state.h"

#define SMALL_BYTES_MAX 16384
#define LARGE_BYTES_MAX (2 << 20)

/* This many bytes of a packed record include its id and stamp. */
#define KEY_BYTES 48

/* Large records have only a few places. A new one takes the place that was unused for longest. */
static struct cached_value *place_for(struct paxos *paxos, Bytes bytes)
{
    if (bytes.len <= SMALL_BYTES_MAX)
        return &paxos->cache[hash_bytes(bytes.len, bytes.data, MIN(bytes.len, KEY_BYTES)) %
                             COUNT_OF(paxos->cache)];
    struct cached_value *oldest = paxos->large_cache;
    for (size_t i = 0; i < COUNT_OF(paxos->large_cache); i++) {
        struct cached_value *place = &paxos->large_cache[i];
        if (place->bytes.len == bytes.len && memcmp(place->bytes.data, bytes.data, KEY_BYTES) == 0)
            return place;
        oldest = place->used_in < oldest->used_in ? place : oldest;
    }
    return oldest;
}

const Record *value_decode(struct core *core, Bytes bytes)
{
    if (!bytes.len || bytes.len > LARGE_BYTES_MAX)
        return core->paxos->hooks->unpack(core->arena, bytes);
    struct cached_value *place = place_for(core->paxos, bytes);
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
    for (size_t i = 0; i < COUNT_OF(core->paxos->large_cache); i++)
        arena_destroy(core->paxos->large_cache[i].arena);
}

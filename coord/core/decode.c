#include "core/decode.h"

#include "base/hash.h"

#define CACHED_BYTES_MAX 16384

/* Enough of a record to take in its id and stamp. */
#define KEY_BYTES 48

const Record *decode_record(struct core *core, Bytes bytes)
{
    if (!bytes.len || bytes.len > CACHED_BYTES_MAX)
        return record_unpack(core->arena, bytes);
    struct decoded *place =
        &core->decoded[hash_bytes(bytes.len, bytes.data, MIN(bytes.len, KEY_BYTES)) %
                       COUNT_OF(core->decoded)];
    if (!pb_bytes_equal(place->bytes, bytes)) {
        if (place->arena && place->used_in != core->step) {
            arena_reset(place->arena);
        } else {
            arena_adopt(core->arena, place->arena);
            place->arena = arena_create();
        }
        place->bytes = pb_copy_bytes(place->arena, bytes);
        place->record = record_unpack(place->arena, bytes);
    }
    place->used_in = core->step;
    return place->record;
}

void decode_release(struct core *core)
{
    for (size_t i = 0; i < COUNT_OF(core->decoded); i++)
        arena_destroy(core->decoded[i].arena);
}

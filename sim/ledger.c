#include "sim/ledger.h"

#include "sim/narration.h"

struct tracked_id *ledger_track(struct checker *checker, const char *id)
{
    struct tracked_id *tracked;
    HASH_FIND_STR(checker->ids, id, tracked);
    if (!tracked) {
        tracked = ARENA_NEW(checker->world->arena, struct tracked_id);
        tracked->id = arena_strdup(checker->world->arena, id);
        HASH_ADD_KEYPTR(hh, checker->ids, tracked->id, strlen(id), tracked);
    }
    return tracked;
}

struct replica *ledger_replica(struct checker *checker, struct tracked_id *tracked,
                               struct host *host)
{
    for (size_t i = 0; i < tracked->replica_count; i++)
        if (tracked->replicas[i]->host == host)
            return tracked->replicas[i];
    struct replica *replica = ARENA_NEW(checker->world->arena, struct replica);
    replica->host = host;
    ARENA_PUSH(checker->world->arena, tracked->replicas, tracked->replica_count, replica);
    return replica;
}

int ledger_compare(const Stamp *a, const Stamp *b)
{
    if (a->round != b->round)
        return a->round < b->round ? -1 : 1;
    if (!text_equal(a->peer, b->peer))
        return strcmp(a->peer, b->peer);
    if (a->run != b->run)
        return a->run < b->run ? -1 : 1;
    return (a->version > b->version) - (a->version < b->version);
}

struct version *ledger_version(struct checker *checker, struct tracked_id *tracked, Bytes bytes)
{
    struct world *world = checker->world;
    for (size_t i = tracked->version_count; i--;)
        if (pb_bytes_equal(tracked->versions[i]->bytes, bytes))
            return tracked->versions[i];
    const Record *record = bytes.len ? PB_UNPACK(world->arena, record, bytes) : NULL;
    if (!record)
        return NULL;
    for (size_t i = 0; i < tracked->version_count; i++)
        if (ledger_compare(tracked->versions[i]->record->stamp, record->stamp) == 0)
            world_violate(world, "one stamp, two contents: %s at %s", tracked->id,
                          narrate_stamp(world->scratch, record->stamp));
    struct version *version = ARENA_NEW(world->arena, struct version);
    version->bytes = pb_copy_bytes(world->arena, bytes);
    version->record = record;
    ARENA_PUSH(world->arena, tracked->versions, tracked->version_count, version);
    return version;
}

bool ledger_seat_is_lost(struct world *world, const Seat *seat)
{
    const struct host *host = world_host(world, seat->peer);
    return host->retired || host->incarnation != seat->incarnation;
}

const struct kept_claim *ledger_claim(const struct replica *replica, const Slot *slot,
                                      const Shard *shard)
{
    for (size_t i = 0; i < replica->claims.count; i++) {
        const struct kept_claim *claim = &replica->claims.items[i];
        if (claim->slot == slot->number && claim->incarnation == shard->incarnation &&
            ledger_compare(&claim->stamp, shard->claim) == 0)
            return claim;
    }
    return NULL;
}

bool ledger_shard_counts(struct world *world, const Record *record, const Slot *slot,
                         const Shard *shard)
{
    const struct host *host = world_host(world, shard->partition);
    return record->phase == PHASE__LIVE && !slot->released && shard->claim->version &&
           !host->retired && host->incarnation == shard->incarnation;
}

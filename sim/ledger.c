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

void ledger_note_stamp(struct checker *checker, struct tracked_id *tracked, const Stamp *stamp)
{
    if (stamp->round || !stamp->version)
        return;
    if (tracked->issued_in && tracked->issued_in != stamp->run)
        world_violate(checker->world, "ids: %s was issued twice", tracked->id);
    tracked->issued_in = stamp->run;
}

static bool majority_is_lost(struct world *world, Seat *const *seats, size_t count)
{
    size_t lost = 0;
    for (size_t i = 0; i < count; i++)
        lost += ledger_seat_is_lost(world, seats[i]);
    return 2 * lost > count;
}

bool ledger_jury_is_lost(struct world *world, const Record *record)
{
    return majority_is_lost(world, record->jury, record->n_jury) ||
           majority_is_lost(world, record->next_jury, record->n_next_jury);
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
    ledger_note_stamp(checker, tracked, record->stamp);
    /* A peer that does not know of a loss or a retirement yet may still seat what is gone. What a
     * rolled-back host books by itself must survive. */
    if (!world_host(world, record->stamp->peer)->old_incarnation)
        tracked->jury_was_lost |= ledger_jury_is_lost(world, record);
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

#include "sim/ledger.h"

#include "sim/narration.h"

struct account *ledger_account(struct checker *checker, const char *id)
{
    struct account *account;
    HASH_FIND_STR(checker->accounts, id, account);
    if (!account) {
        account = ARENA_NEW(checker->world->arena, struct account);
        account->id = arena_strdup(checker->world->arena, id);
        HASH_ADD_KEYPTR(hh, checker->accounts, account->id, strlen(id), account);
    }
    return account;
}

struct holding *ledger_holding(struct checker *checker, struct account *account, struct host *host)
{
    for (size_t i = 0; i < account->holding_count; i++)
        if (account->holdings[i]->host == host)
            return account->holdings[i];
    struct holding *holding = ARENA_NEW(checker->world->arena, struct holding);
    holding->host = host;
    ARENA_PUSH(checker->world->arena, account->holdings, account->holding_count, holding);
    return holding;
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

struct version *ledger_version(struct checker *checker, struct account *account, Bytes bytes)
{
    struct world *world = checker->world;
    for (size_t i = account->version_count; i--;)
        if (pb_bytes_equal(account->versions[i]->bytes, bytes))
            return account->versions[i];
    const Record *record = bytes.len ? PB_UNPACK(world->arena, record, bytes) : NULL;
    if (!record)
        return NULL;
    for (size_t i = 0; i < account->version_count; i++)
        if (ledger_compare(account->versions[i]->record->stamp, record->stamp) == 0)
            world_violate(world, "one stamp, two contents: %s at %s", account->id,
                          narrate_stamp(world->scratch, record->stamp));
    struct version *version = ARENA_NEW(world->arena, struct version);
    version->bytes = pb_copy_bytes(world->arena, bytes);
    version->record = record;
    ARENA_PUSH(world->arena, account->versions, account->version_count, version);
    return version;
}

bool ledger_seat_is_lost(struct world *world, const Seat *seat)
{
    const struct host *host = world_host(world, seat->peer);
    return host->retired || host->incarnation != seat->incarnation;
}

const struct kept_claim *ledger_claim(const struct holding *holding, const Slot *slot,
                                      const Shard *shard)
{
    for (size_t i = 0; i < holding->claims.count; i++) {
        const struct kept_claim *claim = &holding->claims.items[i];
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

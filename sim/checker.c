#include "sim/checker.h"

#include <inttypes.h>

#include "base/id.h"
#include "base/invariant.h"
#include "plan/record.h"
#include "sim/approvals.h"
#include "sim/lineage.h"
#include "sim/narration.h"
#include "sim/resources.h"
#include "sim/users.h"

#define ENTRY_KEY "4entry/"
#define TOMBSTONE_KEY "3final/"
#define USAGE_KEY "7total/"

struct checker *checker_create(struct world *world)
{
    struct checker *checker = ARENA_NEW(world->arena, struct checker);
    checker->world = world;
    return checker;
}

void checker_destroy(struct checker *checker)
{
    HASH_CLEAR(hh, checker->ids);
}

const Record *checker_newest(struct world *world, const char *id)
{
    return ledger_track(world->checker, id)->newest;
}

static const struct kept_claim *find_claim(const struct kept_claims *claims,
                                           const struct kept_claim *like)
{
    for (size_t i = 0; i < claims->count; i++)
        if (claims->items[i].slot == like->slot &&
            claims->items[i].incarnation == like->incarnation &&
            ledger_compare(&claims->items[i].stamp, &like->stamp) == 0)
            return &claims->items[i];
    return NULL;
}

/* One entry of a batch. */
struct update {
    struct tracked_id *tracked;
    struct replica *replica;
    struct kept_claims before;
    struct version *accepted, *chosen;
};

static struct kept_claims read_claims(struct host *host, const StoredEntry *entry)
{
    struct arena *arena = host->world->arena;
    struct kept_claims claims = {0};
    PB_EACH (StoredClaim, stored, entry, claims) {
        struct kept_claim claim = {*stored->stamp,
                                   stored->slot,
                                   host_mask(host, stored->nodes),
                                   stored->start,
                                   stored->end,
                                   stored->incarnation,
                                   stored->committed,
                                   strstr(stored->accounts, "lab") != NULL,
                                   stored->is_urgent,
                                   resources_cpus(stored->amount),
                                   resources_seats(stored->licenses)};
        const struct host *writer = world_host(host->world, stored->stamp->peer);
        claim.stamp.peer = writer ? (char *)writer->name : "";
        ARENA_PUSH(arena, claims.items, claims.count, claim);
    }
    return claims;
}

static struct update read_entry(struct checker *checker, struct host *host, const Batch__Item *item)
{
    const StoredEntry *entry = PB_UNPACK(checker->world->scratch, stored_entry, item->value);
    struct update update = {.tracked = ledger_track(checker, item->key + strlen(ENTRY_KEY))};
    struct replica *replica = update.replica = ledger_replica(checker, update.tracked, host);
    update.before = replica->claims;
    update.accepted = ledger_version(checker, update.tracked, entry->accepted);
    update.chosen = ledger_version(checker, update.tracked, entry->chosen);
    replica->claims = read_claims(host, entry);
    for (size_t i = 0; i < replica->claims.count; i++)
        ledger_note_stamp(checker, update.tracked, &replica->claims.items[i].stamp);
    replica->stored = !item->remove;
    replica->known = update.chosen ? update.chosen->record->stamp : NULL;
    replica->highest = update.accepted ? update.accepted->record->stamp : replica->known;
    replica->has_part |= replica->claims.count > 0;
    return update;
}

/* An owner's own vote for closing a record may be in the same write as its tombstone. */
static bool closed_with_last_vote(const struct tracked_id *tracked, const struct host *host)
{
    for (size_t i = 0; i < tracked->version_count; i++) {
        const struct version *version = tracked->versions[i];
        const Record *record = version->record;
        if (!ledger_is_open(record) && !record->n_next_jury &&
            text_equal(record->stamp->peer, host->name) &&
            ledger_compare(record->stamp, tracked->newest->stamp) > 0 &&
            2 * (version->voter_count + 1) > record->n_jury)
            return true;
    }
    return false;
}

/* A sole juror whose disk is slow may close a record and forget it within one write. */
static bool closed_unseen(struct checker *checker, const struct tracked_id *tracked,
                          const struct host *host)
{
    const Record *newest = tracked->newest;
    if (!newest || (!ledger_is_open(newest) && !newest->n_pending_events))
        return false;
    if (closed_with_last_vote(tracked, host))
        return true;
    PB_EACH (Seat, seat, newest, jury)
        if (!text_equal(seat->peer, host->name) && !ledger_seat_is_lost(checker->world, seat))
            return false;
    return !ledger_is_open(newest) || tracked->was_asked_to_change ||
           (newest->phase == PHASE__REQUESTED &&
            newest->petition->lapses_at <= checker->world->latest_clock) ||
           newest->spec->release_idle ||
           (newest->n_slots &&
            newest->slots[newest->n_slots - 1]->end <= checker->world->latest_clock);
}

/* The page's name is ISSUER/LETTER PAGE, and it has a bit for each number. */
static void read_tombstones(struct checker *checker, struct host *host, const Batch__Item *item)
{
    const char *issuer = item->key + strlen(TOMBSTONE_KEY), *page = strchr(issuer, '/') + 1;
    uint64_t first = strtoull(page + 1, NULL, 10) * item->value.len * 8;
    for (size_t bit = 0; bit < item->value.len * 8; bit += item->value.data[bit / 8] ? 1 : 8) {
        if (!(item->value.data[bit / 8] >> bit % 8 & 1))
            continue;
        struct tracked_id *tracked = ledger_track(
            checker, arena_printf(checker->world->scratch, "%c%" PRIu64 ".%.*s", page[0],
                                  first + bit, (int)(page - 1 - issuer), issuer));
        tracked->final = true;
        ledger_replica(checker, tracked, host)->final = true;
        tracked->jury_was_lost |= closed_unseen(checker, tracked, host);
    }
}

static bool overlap(const struct kept_claim *a, const struct kept_claim *b)
{
    return (a->nodes & b->nodes) && a->start < b->end && b->start < a->end;
}

/* Whether the reservation already had all the nodes and time that its new claim shares with the
 * maintenance. */
static bool was_there_first(const struct kept_claims *before, const struct kept_claim *claim,
                            const struct kept_claim *maintenance)
{
    for (size_t i = 0; i < before->count; i++) {
        const struct kept_claim *old = &before->items[i];
        if (!(claim->nodes & maintenance->nodes & ~old->nodes) &&
            old->start <= MAX(claim->start, maintenance->start) &&
            old->end >= MIN(claim->end, maintenance->end))
            return true;
    }
    return false;
}

static void check_new_claim(struct checker *checker, const struct update *update,
                            const struct kept_claim *claim, const struct update *batch,
                            size_t batch_size)
{
    struct host *host = update->replica->host;
    resources_check_claim(checker, update->tracked, update->replica, &update->before, claim);
    for (struct tracked_id *other = checker->ids; other; other = other->hh.next) {
        bool in_batch = false;
        for (size_t i = 0; i < batch_size; i++)
            in_batch |= batch[i].tracked == other;
        for (size_t k = 0; other != update->tracked && k < other->replica_count; k++) {
            const struct kept_claims *claims = &other->replicas[k]->claims;
            for (size_t i = 0; other->replicas[k]->host == host && i < claims->count; i++) {
                const struct kept_claim *beside = &claims->items[i];
                if (!overlap(claim, beside) || (claim->cpus && beside->cpus) ||
                    (claim->is_urgent && !beside->is_urgent && other->id[0] != 'M' &&
                     (beside->committed || in_batch ||
                      was_there_first(&update->before, claim, beside))))
                    continue;
                if (other->id[0] != 'M' && (!beside->is_urgent || claim->is_urgent))
                    world_violate(checker->world, "promise 1: %s and %s both have %s",
                                  update->tracked->id, other->id,
                                  host_nodes(checker->world->scratch, host,
                                             claim->nodes & claims->items[i].nodes));
                else if (!in_batch && !was_there_first(&update->before, claim, &claims->items[i]))
                    world_violate(checker->world, "%s: %s was admitted on top of %s, on %s",
                                  beside->is_urgent ? "promise 1" : "maintenance",
                                  update->tracked->id, other->id,
                                  host_nodes(checker->world->scratch, host,
                                             claim->nodes & claims->items[i].nodes));
            }
        }
    }
}

static void check_claims(struct checker *checker, const struct update *update,
                         const struct update *batch, size_t batch_size)
{
    struct replica *replica = update->replica;
    for (size_t i = 0; i < update->before.count; i++)
        if (!find_claim(&replica->claims, &update->before.items[i]))
            ARENA_PUSH(checker->world->arena, replica->dropped.items, replica->dropped.count,
                       update->before.items[i]);
    for (size_t i = 0; i < replica->claims.count; i++) {
        const struct kept_claim *claim = &replica->claims.items[i];
        if (find_claim(&replica->dropped, claim))
            world_violate(checker->world,
                          "promise 7: %s has brought back a claim of %s that it had dropped",
                          replica->host->name, update->tracked->id);
        /* A retired host's disk counts as lost, so its old claims would look new. */
        if (update->tracked->id[0] != 'M' && !find_claim(&update->before, claim) &&
            !replica->host->retired)
            check_new_claim(checker, update, claim, batch, batch_size);
    }
}

/* The item's name begins with its day. */
static void check_usage(struct host *host, const Batch__Item *item)
{
    struct world *world = host->world;
    const UsageRow *usage = PB_UNPACK(world->scratch, usage_row, item->value);
    int64_t day = strtoll(item->key + strlen(USAGE_KEY), NULL, 10);
    int64_t seconds = (world_time_ms(world) + SIM_CLOCK_ERROR_MS - SIM_EPOCH_MS) / 1000;
    /* A claim from an old disk may be charged for the same time as one that has its nodes now. */
    uint64_t most = (uint64_t)seconds * host->node_count * (world->checker->disk_was_lost ? 4 : 1);
    most *= world->shares ? 2 : 1; /* So may an urgent one, and the one that it has displaced. */
    if (day * 86400 > SIM_EPOCH_MS / 1000 + seconds ||
        usage->node_seconds - usage->lead_node_seconds > most)
        world_violate(world, "promise 8: %s charges for time that has not come yet", host->name);
}

void checker_on_written(struct host *host, const Batch *batch)
{
    struct checker *checker = host->world->checker;
    struct update *updates = ARENA_ARRAY(host->world->scratch, struct update, batch->n_items);
    size_t count = 0;
    bool has_tombstones = false;
    PB_EACH (Batch__Item, item, batch, items) {
        if (text_equal(item->key, CORE_IDENTITY_KEY)) {
            const Identity *identity = PB_UNPACK(host->world->scratch, identity, item->value);
            host->run = identity->run;
            host->has_time = identity->time_ms > 0;
            if (identity->incarnation != host->old_incarnation)
                host->old_incarnation = 0;
            host->incarnation =
                identity->restored || host->old_incarnation ? 0 : identity->incarnation;
        } else if (text_starts(item->key, USAGE_KEY)) {
            check_usage(host, item);
        } else if (text_starts(item->key, TOMBSTONE_KEY)) {
            read_tombstones(checker, host, item);
            has_tombstones = true;
        } else if (text_starts(item->key, ENTRY_KEY)) {
            updates[count++] = read_entry(checker, host, item);
        }
    }
    for (size_t i = 0; i < count; i++) {
        lineage_on_chosen(checker, updates[i].tracked, updates[i].chosen);
        lineage_on_vote(checker, updates[i].tracked, updates[i].accepted, host);
        check_claims(checker, &updates[i], updates, count);
        lineage_check_backed(checker, updates[i].tracked);
    }
    for (struct tracked_id *tracked = has_tombstones ? checker->ids : NULL; tracked;
         tracked = tracked->hh.next)
        if (tracked->final)
            lineage_check_backed(checker, tracked);
}

void checker_on_message(struct host *to, const Message *message)
{
    struct checker *checker = to->world->checker;
    if (message->body_case == MESSAGE__BODY_HOLD && !message->hold->dry_run)
        ledger_replica(checker, ledger_track(checker, message->id), to)->has_part = true;
    if (message->body_case != MESSAGE__BODY_WRITE && message->body_case != MESSAGE__BODY_CHOSEN)
        return;
    struct tracked_id *tracked = ledger_track(checker, message->id);
    struct version *version = ledger_version(checker, tracked, message->write);
    if (message->body_case == MESSAGE__BODY_CHOSEN)
        lineage_on_chosen(checker, tracked, version);
}

void checker_on_op(struct host *host, const char *id, const NativeOp *op)
{
    struct checker *checker = host->world->checker;
    struct tracked_id *tracked = ledger_track(checker, id);
    const struct kept_claims *claims = &ledger_replica(checker, tracked, host)->claims;
    const Access *access = op->want->access;
    bool opens = op->action <= NATIVE_OP__ACTION__UPDATE && access->n_users &&
                 !pb_equal(host->world->scratch, access, op->have->access);
    if (opens && !tracked->newest && !tracked->jury_was_lost)
        world_violate(host->world, "promise 2: %s opens %s to users, but no record is chosen",
                      host->name, op->want->tag);
    if (op->action != NATIVE_OP__ACTION__REMOVE || !tracked->newest || tracked->jury_was_lost)
        return;
    /* After a lost disk, a native that the record names must stay until its claim is made again. */
    PB_EACH (Slot, slot, tracked->newest, slots) {
        const char *tag =
            slot->number ? arena_printf(host->world->scratch, "%s.%u", id, slot->number) : id;
        PB_EACH (Shard, shard, slot, shards)
            if (text_equal(op->have->tag, tag) && text_equal(shard->partition, host->name) &&
                tracked->newest->phase == PHASE__LIVE && !slot->released && shard->claim->version &&
                shard->incarnation != host->incarnation && !claims->count && host->incarnation)
                world_violate(host->world, "promise 3: %s removes %s after losing its disk",
                              host->name, tag);
    }
}

void checker_on_hooks(struct host *host, const Record *record)
{
    struct world *world = host->world;
    struct tracked_id *tracked = ledger_track(world->checker, record->id);
    const PendingEvent *pending = record->pending_events[0];
    if (tracked->jury_was_lost)
        return;
    if (pending->number > tracked->event_count + 1)
        world_violate(world, "events: %s ran number %u before the one before it", record->id,
                      (unsigned)pending->number);
    else if (pending->number > tracked->event_count)
        ARENA_PUSH(world->arena, tracked->events, tracked->event_count,
                   arena_strdup(world->arena, pending->event));
    else if (!text_equal(tracked->events[pending->number - 1], pending->event))
        world_violate(world, "events: number %u of %s was two different events",
                      (unsigned)pending->number, record->id);
}

static void note_maintenance(struct world *world, const Need *need)
{
    for (struct host *host = world->hosts; host < world->hosts + world->host_count; host++) {
        if (need->whole &&
            (!need->n_partitions || words_have(need->partitions, need->n_partitions, host->name)))
            host->ever_impaired = UINT64_MAX;
        PB_EACH (Share, share, need, shares)
            host->ever_impaired |= host_mask(host, share->hosts);
    }
}

void checker_on_call(struct call *call)
{
    const Request *request = call->request;
    if (request->body_case == REQUEST__BODY_CREATE &&
        request->create->spec->kind == KIND__MAINTENANCE)
        note_maintenance(call->host->world, request->create->spec->need);
    if (request->body_case == REQUEST__BODY_CREATE && request->create->spec->over_reservations)
        note_maintenance(call->host->world, &(Need){.whole = true});
    if (request->body_case == REQUEST__BODY_ALTER &&
        request->alter->spec->kind == KIND__MAINTENANCE) {
        note_maintenance(call->host->world, request->alter->spec->need);
        PB_EACH (Slot, slot, request->alter, slots)
            note_maintenance(call->host->world, slot->own_need);
    }
    if (!id_parse(call->request->id, NULL))
        return;
    struct tracked_id *tracked = ledger_track(call->host->world->checker, call->request->id);
    /* A peer whose cluster file lacks the issuer cannot know of the reservation. */
    if (call->host->knows_members == call->host->world->host_count)
        call->floor = tracked->acknowledged;
    tracked->was_asked_to_change |=
        request->body_case <= REQUEST__BODY_DELETE || request->body_case == REQUEST__BODY_PATCH;
}

static void on_refusal(struct checker *checker, const struct call *call)
{
    const Request *request = call->request;
    const char *mark = request->body_case == REQUEST__BODY_CREATE  ? request->create->spec->name
                       : request->body_case == REQUEST__BODY_ALTER ? request->alter->spec->reason
                                                                   : "";
    struct tracked_id *asked = call->floor ? ledger_track(checker, call->floor->id) : NULL;
    if (asked && !asked->jury_was_lost && text_equal(call->reply->failure->code, "not_found") &&
        ledger_is_open(asked->newest) && !checker->disk_was_lost &&
        !users_is_hidden(call, call->floor))
        world_violate(checker->world, "promise 3: %s says that there is no %s", call->host->name,
                      asked->id);
    /* A refused retry says nothing about the first attempt if the disk with its key was lost. */
    if (!mark[0] || checker->disk_was_lost)
        return;
    words_add(checker->world->arena, &checker->refused, mark);
    for (const struct tracked_id *tracked = checker->ids; tracked; tracked = tracked->hh.next)
        if (tracked->newest && !tracked->final &&
            (text_equal(tracked->newest->spec->name, mark) ||
             text_equal(tracked->newest->spec->reason, mark)))
            world_violate(checker->world,
                          "promise 2: request #%u was refused, but %s has what it asked for",
                          (unsigned)call->ticket, tracked->id);
}

/* An answer may have native names that the schedulers chose after the write. This returns the
 * record as it was written. */
static Bytes as_written(struct world *world, const struct tracked_id *tracked, Bytes answer)
{
    Record *record = PB_UNPACK(world->scratch, record, answer);
    for (size_t i = 0; i < tracked->version_count; i++) {
        const Record *written = tracked->versions[i]->record;
        if (ledger_compare(written->stamp, record->stamp) != 0)
            continue;
        PB_EACH (Slot, slot, written, slots)
            PB_EACH (Shard, shard, slot, shards) {
                const Slot *answered = record_slot(record, slot->number);
                Shard *named = answered ? slot_shard(answered, shard->partition) : NULL;
                if (named) {
                    named->native = shard->native;
                    named->largest_job = shard->largest_job;
                    named->trouble = shard->trouble;
                    PB_SHARE(named, shard, natives);
                    PB_SHARE(named, shard, queues);
                }
            }
    }
    return pb_pack(world->scratch, record);
}

void checker_on_answer(const struct call *call)
{
    struct world *world = call->host->world;
    struct checker *checker = world->checker;
    const Reply *reply = call->reply;
    if (call->request->dry_run || reply->failure->status == FAILURE__STATUS__UNKNOWN)
        return;
    if (reply->failure->status)
        on_refusal(checker, call);
    for (size_t i = 0; i < reply->n_records; i++) {
        const Record *record = PB_UNPACK(world->scratch, record, reply->records[i]);
        const char *problem = users_problem_of_reply(call, record);
        problem = problem ? problem : approvals_problem_of_reply(call->request, record);
        if (problem)
            world_violate(world, "rights: %s %s", record->id, problem);
        if (record->is_hidden)
            continue;
        struct tracked_id *tracked = ledger_track(checker, record->id);
        struct version *version =
            ledger_version(checker, tracked, as_written(world, tracked, reply->records[i]));
        lineage_on_chosen(checker, tracked, version);
        if (reply->unconfirmed || call->request->body_case == REQUEST__BODY_LIST ||
            tracked->jury_was_lost)
            continue;
        if (call->floor && ledger_compare(record->stamp, call->floor->stamp) < 0 &&
            call->floor->revision > record->revision)
            world_violate(
                world, "stale read: %s gave %s at %s, though a newer one had been acknowledged",
                call->host->name, record->id, narrate_stamp(world->scratch, record->stamp));
        if (!tracked->acknowledged ||
            ledger_compare(record->stamp, tracked->acknowledged->stamp) > 0)
            tracked->acknowledged = version->record;
    }
}

void checker_on_disk_lost(struct host *host)
{
    struct checker *checker = host->world->checker;
    checker->disk_was_lost = true;
    host->incarnation = 0;
    for (struct tracked_id *tracked = checker->ids; tracked; tracked = tracked->hh.next) {
        struct replica *replica = ledger_replica(checker, tracked, host);
        /* A backup, a scheduler or a former juror may bring back any earlier jury. */
        for (size_t i = 0; i < tracked->version_count; i++)
            tracked->jury_was_lost |=
                ledger_jury_is_lost(host->world, tracked->versions[i]->record);
        tracked->jury_was_lost |= replica->has_part && !tracked->newest;
        *replica = (struct replica){.host = host, .has_part = replica->has_part};
    }
}

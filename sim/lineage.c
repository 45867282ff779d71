#include "sim/lineage.h"

#include "base/invariant.h"
#include "sim/accounting.h"
#include "sim/approvals.h"
#include "sim/narration.h"
#include "sim/resources.h"
#include "sim/updates.h"
#include "sim/users.h"

#define VIOLATE(checker, record, promise, what) \
    world_violate((checker)->world, "%s: %s at %s %s", promise, (record)->id, \
                  narrate_stamp((checker)->world->scratch, (record)->stamp), what)

static bool is_on_disk(struct checker *checker, struct tracked_id *tracked,
                       const struct version *version, const Seat *seat)
{
    const struct replica *replica =
        ledger_replica(checker, tracked, world_host(checker->world, seat->peer));
    return replica->final ||
           (replica->highest && ledger_compare(replica->highest, version->record->stamp) >= 0);
}

/* A lost seat may have had the value, so it counts. */
static bool majority_has(struct checker *checker, struct tracked_id *tracked,
                         const struct version *version, Seat **seats, size_t count)
{
    size_t have = 0;
    for (size_t i = 0; i < count; i++)
        have += ledger_seat_is_lost(checker->world, seats[i]) ||
                is_on_disk(checker, tracked, version, seats[i]);
    return !count || 2 * have > count;
}

static bool same_entry(const HistoryEntry *a, const HistoryEntry *b)
{
    return a->at == b->at && a->token == b->token && text_equal(a->action, b->action) &&
           text_equal(a->detail, b->detail);
}

static bool descends(const Record *earlier, const Record *later)
{
    if (later->phase != earlier->phase &&
        (!ledger_is_open(earlier) || later->phase == PHASE__REQUESTED))
        return false;
    if ((later->phase == PHASE__ABORTED) != (earlier->phase == PHASE__ABORTED) ||
        later->revision < earlier->revision || later->n_history < earlier->n_history)
        return false;
    for (size_t i = 0; i < earlier->n_history && later->n_history < 200; i++)
        if (!same_entry(earlier->history[i], later->history[i]))
            return false;
    return true;
}

static const Slot *find_slot(const Record *record, uint32_t number)
{
    PB_EACH (Slot, slot, record, slots)
        if (slot->number == number)
            return slot;
    return NULL;
}

/* An absent partition has not checked the users yet. A reservation that was adopted or recovered
 * stays as it is. */
static void check_access(struct checker *checker, const Record *record, const Slot *slot)
{
    PB_EACH (Shard, shard, slot, shards) {
        const char *problem =
            accounting_problem(world_host(checker->world, shard->partition), record, shard);
        if (problem && shard->claim->version && !slot->ended && slot->end > slot->start + 1 &&
            slot->end > record->history[record->n_history - 1]->at && !checker->disk_was_lost)
            VIOLATE(checker, record, "access", problem);
    }
}

static void check_times(struct checker *checker, const Record *record)
{
    int64_t latest = (world_time_ms(checker->world) + SIM_CLOCK_ERROR_MS) / 1000;
    const Series *series = record->spec->series;
    PB_EACH (Slot, slot, record, slots)
        if ((slot->ended && slot->end > latest) || (slot->begun && slot->start > latest))
            VIOLATE(checker, record, "promise 8",
                    slot->ended ? "has ended early" : "has begun early");
    /* The last window of a new series may lie beyond the horizon. */
    if (record->closed_at > latest ||
        (series->endless && series->booked_until > MAX(latest, series->first_start + 60) +
                                                       checker->world->settings.horizon))
        VIOLATE(checker, record, "promise 8", "has skipped time that has not come yet");
}

static void check_content(struct checker *checker, const Record *record)
{
    const Spec *spec = record->spec;
    if (record->phase != PHASE__ABORTED &&
        (words_have(checker->refused.items, checker->refused.count, spec->name) ||
         words_have(checker->refused.items, checker->refused.count, spec->reason)))
        VIOLATE(checker, record, "promise 2", "has what a client was told had been refused");
    PB_EACH (Slot, slot, record, slots) {
        const Need *need = slot->has_own_need ? slot->own_need : spec->need;
        uint32_t total = 0, least = need->min_nodes, most = need->max_nodes;
        PB_EACH (Shard, shard, slot, shards)
            total += (uint32_t)__builtin_popcountll(
                host_mask(world_host(checker->world, shard->partition), shard->nodes));
        check_access(checker, record, slot);
        PB_EACH (Share, share, need, shares) {
            least += share->count;
            most += share->count;
        }
        bool is_missed = spec->series->endless && !slot->n_shards && slot->problem[0];
        if (most && !is_missed && !slot->ended && slot->end > slot->start + 1 &&
            (total < least || total > most) && record->phase == PHASE__LIVE &&
            slot->end > record->history[record->n_history - 1]->at)
            VIOLATE(checker, record, "promise 2", "has fewer or more nodes than were asked for");
    }
}

static nodemask nodes_lost(struct host *host, const Shard *old, const Slot *slot)
{
    nodemask lost = host_mask(host, old->nodes);
    PB_EACH (Shard, shard, slot, shards)
        lost &= ~host_mask(host, shard->nodes);
    return lost;
}

/* Whether it takes in nodes that were lost elsewhere, and has to change its queue to stay in one.
 */
static bool has_outgrown_queue(const Shard *old, const Slot *after)
{
    PB_EACH (Shard, shard, after, shards)
        if (text_equal(shard->partition, old->partition))
            return shard->node_count > old->node_count && shard->n_queues == 1 &&
                   !(old->n_queues == 1 && text_equal(old->queues[0], shard->queues[0]));
    return false;
}

/* Whether another partition has taken in as many nodes as the shard had. Its own partition may then
 * have taken in a third one's shard. */
static bool has_moved_whole(const Slot *before, const Shard *old, const Slot *after)
{
    PB_EACH (Shard, shard, after, shards) {
        uint32_t had = 0;
        PB_EACH (Shard, earlier, before, shards)
            had += text_equal(earlier->partition, shard->partition) ? earlier->node_count : 0;
        if (!text_equal(shard->partition, old->partition) &&
            shard->node_count >= had + old->node_count)
            return true;
    }
    return false;
}

/* Whether the shard may have moved as a whole: it had a bad node, or was part of a split that is
 * now undone. */
static bool may_move(struct host *host, const Slot *before, const Shard *old, const Slot *after)
{
    nodemask nodes = host_mask(host, old->nodes);
    bool was_split = before->n_whole_shape && !after->n_whole_shape;
    return was_split || has_outgrown_queue(old, after) ||
           (nodes & host->ever_impaired &&
            (old->n_queues > 1 || nodes_lost(host, old, after) == nodes ||
             has_moved_whole(before, old, after)));
}

/* A repair keeps the healthy nodes of a shard that stays, and a running slot loses none to a change
 * of its window. */
static void check_kept_nodes(struct checker *checker, const Record *before, const Record *after)
{
    struct world *world = checker->world;
    bool is_repair = before->revision == after->revision && !checker->disk_was_lost;
    bool is_one_change = after->n_history == before->n_history + 1 &&
                         pb_equal(world->scratch, before->spec->need, after->spec->need);
    if (after->spec->kind == KIND__MAINTENANCE)
        return; /* A partition may be absent for a change, and then has no nodes for a while. */
    PB_EACH (Slot, slot, after, slots) {
        const Slot *old = find_slot(before, slot->number);
        bool is_resized =
            old && is_one_change && old->begun && old->end != slot->end && !slot->has_own_need;
        for (size_t i = 0; old && (is_repair || is_resized) && i < old->n_shards; i++) {
            struct host *host = world_host(world, old->shards[i]->partition);
            if (text_equal(old->shards[i]->nodes,
                           i < slot->n_shards ? slot->shards[i]->nodes : "") ||
                host->retired)
                continue;
            if (!is_resized && may_move(host, old, old->shards[i], slot))
                continue;
            if (nodes_lost(host, old->shards[i], slot) &
                (is_resized ? UINT64_MAX : ~host->ever_impaired))
                VIOLATE(checker, after, is_resized ? "alter" : "repair",
                        "has lost a node that it should have kept");
        }
    }
}

static bool had_lasting_trouble(const struct tracked_id *tracked)
{
    for (size_t i = 0; i < tracked->version_count; i++)
        PB_EACH (Slot, slot, tracked->versions[i]->record, slots)
            PB_EACH (Shard, shard, slot, shards)
                if (shard->lasting)
                    return true;
    return false;
}

static bool has_same_shape(const Slot *a, const Slot *b)
{
    size_t same = 0;
    PB_EACH (Shard, one, a, shards)
        PB_EACH (Shard, other, b, shards)
            same += text_equal(one->partition, other->partition) &&
                    one->node_count == other->node_count;
    return same == a->n_shards && same == b->n_shards;
}

/* A temporary outage must not reshape a slot that is far ahead by every host's clock. */
static void check_shape(struct checker *checker, const Record *before, const Record *after)
{
    if (before->revision != after->revision || after->spec->kind == KIND__MAINTENANCE ||
        checker->disk_was_lost || had_lasting_trouble(ledger_track(checker, after->id)))
        return;
    PB_EACH (Slot, slot, after, slots) {
        const Slot *old = find_slot(before, slot->number);
        if (old && old->n_shards && !old->n_whole_shape && !has_same_shape(old, slot) &&
            checker->world->latest_clock < slot->start - checker->world->settings.repair_ahead)
            VIOLATE(checker, after, "repair", "has changed its shape long before its start");
    }
}

/* Between two records of one revision, only resv has acted. */
static void check_repair(struct checker *checker, const Record *before, const Record *after)
{
    if (before->revision != after->revision)
        return;
    PB_EACH (Slot, slot, after, slots) {
        const Slot *old = find_slot(before, slot->number);
        const Need *need = slot->has_own_need ? slot->own_need : after->spec->need;
        if (old && (old->start != slot->start || old->end != slot->end))
            VIOLATE(checker, after, "repair", "has a window that no one asked for");
        for (size_t i = 0; old && need->n_shares && need->shares[0]->hosts[0] && i < old->n_shards;
             i++) {
            bool kept = false;
            PB_EACH (Shard, shard, slot, shards)
                kept |= text_equal(shard->nodes, old->shards[i]->nodes);
            if (!kept)
                VIOLATE(checker, after, "repair", "has lost hosts that were asked for by name");
        }
    }
}

void lineage_check_backed(struct checker *checker, struct tracked_id *tracked)
{
    const Record *newest = tracked->newest;
    if (!newest || tracked->jury_was_lost)
        return;
    if (tracked->final && (ledger_is_open(newest) || newest->n_pending_events))
        VIOLATE(checker, newest, "promise 3", "is not over, but a peer has it as final");
    PB_EACH (Slot, slot, newest, slots) {
        PB_EACH (Shard, shard, slot, shards) {
            if (!ledger_shard_counts(checker->world, newest, slot, shard))
                continue;
            struct host *host = world_host(checker->world, shard->partition);
            const struct kept_claim *claim =
                ledger_claim(ledger_replica(checker, tracked, host), slot, shard);
            if (!claim)
                VIOLATE(checker, newest, "promise 2",
                        arena_printf(checker->world->scratch,
                                     "names a claim that %s does not have on disk", host->name));
            else if (claim->start != slot->start || claim->end < slot->end ||
                     (newest->spec->kind != KIND__MAINTENANCE &&
                      claim->nodes != host_mask(host, shard->nodes)) ||
                     claim->seats != resources_seats(shard->licenses) ||
                     claim->cpus != resources_cpus(shard->amount))
                VIOLATE(checker, newest, "promise 1",
                        "has other nodes or another window than its claim");
        }
    }
}

static void check_key(struct checker *checker, const struct tracked_id *tracked,
                      const Record *record)
{
    for (const struct tracked_id *other = checker->ids; other && !checker->disk_was_lost;
         other = other->hh.next)
        if (other != tracked && other->newest && record->spec->name[0] && !other->final &&
            text_equal(other->newest->spec->name, record->spec->name))
            VIOLATE(checker, record, "retry key", "is the second reservation for one request");
}

void lineage_on_chosen(struct checker *checker, struct tracked_id *tracked, struct version *version)
{
    if (!version || version->chosen)
        return;
    const Record *record = version->record, *newest = tracked->newest;
    version->chosen = true;
    if (!newest || ledger_compare(record->stamp, newest->stamp) > 0)
        tracked->newest = record;
    check_times(checker, record);
    if (tracked->jury_was_lost)
        return;
    if (!majority_has(checker, tracked, version, record->jury, record->n_jury) ||
        !majority_has(checker, tracked, version, record->next_jury, record->n_next_jury))
        VIOLATE(checker, record, "promise 3", "counts as chosen, but no majority has it on disk");
    for (size_t i = 0; i < tracked->version_count; i++) {
        const Record *other = tracked->versions[i]->record;
        bool is_later = ledger_compare(record->stamp, other->stamp) > 0;
        if (tracked->versions[i]->chosen && other != record &&
            !descends(is_later ? other : record, is_later ? record : other))
            VIOLATE(checker, record, "promise 3",
                    arena_printf(checker->world->scratch, "forks from %s, which is chosen too",
                                 narrate_stamp(checker->world->scratch, other->stamp)));
    }
    check_content(checker, record);
    const char *problem = users_problem(checker, record);
    problem = problem ? problem : approvals_problem(checker->world, newest, record);
    if (problem)
        VIOLATE(checker, record, "rights", problem);
    if ((problem = updates_record_problem(checker->world, newest, record)))
        VIOLATE(checker, record, "update", problem);
    for (size_t i = 0; i + 1 < record->n_history; i++)
        if (record->history[i]->token &&
            record->history[i]->token == record->history[record->n_history - 1]->token)
            VIOLATE(checker, record, "retry key", "has had one change twice");
    if (!newest) {
        check_key(checker, tracked, record);
    } else if (tracked->newest == record) {
        check_repair(checker, newest, record);
        check_kept_nodes(checker, newest, record);
        check_shape(checker, newest, record);
    }
    lineage_check_backed(checker, tracked);
}

static bool majority_voted(const struct version *version, Seat **seats, size_t count)
{
    size_t votes = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < version->voter_count; k++)
            votes += text_equal(version->voters[k]->name, seats[i]->peer) &&
                     version->incarnations[k] == seats[i]->incarnation;
    return !count || 2 * votes > count;
}

void lineage_on_vote(struct checker *checker, struct tracked_id *tracked, struct version *version,
                     const struct host *host)
{
    struct arena *arena = checker->world->arena;
    if (!version || version->chosen)
        return;
    for (size_t k = 0; k < version->voter_count; k++)
        if (version->voters[k] == host && version->incarnations[k] == host->incarnation)
            return;
    size_t count = version->voter_count;
    ARENA_PUSH(arena, version->incarnations, count, host->incarnation);
    ARENA_PUSH(arena, version->voters, version->voter_count, host);
    const Record *record = version->record;
    if (majority_voted(version, record->jury, record->n_jury) &&
        majority_voted(version, record->next_jury, record->n_next_jury))
        lineage_on_chosen(checker, tracked, version);
}

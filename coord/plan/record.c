#include "plan/record.h"

#include <stdlib.h>

#include "base/id.h"
#include "base/invariant.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/counts.h"
#include "proto/stamp.h"

#define TROUBLES_NAMED_MAX 4

static bool is_jury(Seat *const *seats, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!id_is_peer_name(seats[i]->peer))
            return false;
    return count <= JURY_MAX;
}

Record *record_unpack(struct arena *arena, Bytes bytes)
{
    Record *record = PB_UNPACK(arena, record, bytes);
    if (!record || !id_parse(record->id, NULL) || !id_is_peer_name(record->owner) ||
        !record->n_jury || !is_jury(record->jury, record->n_jury) ||
        !is_jury(record->next_jury, record->n_next_jury) || !record->stamp->version ||
        record->n_slots > SLOTS_MAX)
        return NULL;
    PB_EACH (Slot, slot, record, slots)
        if (slot->start >= slot->end || slot->end > TIME_MAX)
            return NULL;
    return record;
}

Slot *record_slot(const Record *record, uint32_t number)
{
    /* Numbers usually count up from the first slot's. */
    size_t guess = record->n_slots ? number - record->slots[0]->number : 0;
    if (guess < record->n_slots && record->slots[guess]->number == number)
        return record->slots[guess];
    PB_EACH (Slot, slot, record, slots)
        if (slot->number == number)
            return slot;
    return NULL;
}

bool shard_take_names(Shard *shard, const Shard *seen)
{
    bool same = text_equal(shard->native, seen->native) && shard->n_natives == seen->n_natives;
    for (size_t i = 0; same && i < seen->n_natives; i++)
        same = text_equal(shard->natives[i], seen->natives[i]);
    same &= !seen->n_natives || !seen->largest_job || shard->largest_job == seen->largest_job;
    if (same || !seen->native[0])
        return false;
    shard->native = seen->native;
    shard->largest_job = seen->largest_job;
    PB_SHARE(shard, seen, natives);
    PB_SHARE(shard, seen, queues);
    return true;
}

Shard *slot_shard(const Slot *slot, const char *partition)
{
    PB_EACH (Shard, shard, slot, shards)
        if (text_equal(shard->partition, partition))
            return shard;
    return NULL;
}

Slot *record_current_slot(const Record *record, int64_t now)
{
    PB_EACH (Slot, slot, record, slots)
        if (slot->end > now && !slot->ended && (slot->n_shards || record_is_unapproved(record)))
            return slot;
    return record->n_slots ? record->slots[record->n_slots - 1] : NULL;
}

int64_t record_end(const Record *record)
{
    return record->n_slots ? record->slots[record->n_slots - 1]->end : 0;
}

bool record_is_over(const Record *record, int64_t now)
{
    if (record->phase == PHASE__REQUESTED)
        return record->petition->lapses_at <= now;
    return record_is_closed(record) ||
           (record_end(record) <= now && !record->spec->series->endless);
}

bool record_is_due_between(const Record *record, int64_t after, int64_t until)
{
    PB_EACH (Slot, slot, record, slots)
        if (slot_is_booked(record, slot) && ((slot->start > after && slot->start <= until) ||
                                             (slot->end > after && slot->end <= until)))
            return true;
    return record->phase == PHASE__REQUESTED && record->petition->lapses_at > after &&
           record->petition->lapses_at <= until;
}

char *slot_describe_window(struct arena *arena, const Record *record, const Slot *slot)
{
    return slot_is_open_ended(record, slot)
               ? arena_printf(arena, "from %s UTC on", moment_short(arena, slot->start))
               : moment_window(arena, slot->start, slot->end);
}

uint32_t slot_node_count(const Slot *slot)
{
    uint32_t count = 0;
    PB_EACH (Shard, shard, slot, shards)
        count += shard->node_count;
    return count;
}

Need *slot_need(const Record *record, const Slot *slot)
{
    return slot->has_own_need ? slot->own_need : record->spec->need;
}

bool slot_replaces_busy(const Record *record, const Slot *slot)
{
    const Need *need = slot_need(record, slot);
    return record->spec->replaces_busy && !need_is_named(need) && !need->filter->amount[0];
}

bool spec_has_resource_extensions(const Spec *spec, Slot *const *slots, size_t count)
{
    bool has = spec_is_urgent(spec) || spec->replaces_busy || spec->floats_ahead ||
               spec->need->filter->amount[0] || spec->need->licenses[0];
    for (size_t i = 0; !has && i < count; i++)
        has = slots[i]->has_own_need &&
              (slots[i]->own_need->filter->amount[0] || slots[i]->own_need->licenses[0]);
    return has;
}

uint64_t shard_weight(const Shard *shard)
{
    return shard->amount[0] ? shard->weight : shard->node_count * NODE_WEIGHT;
}

char *slot_licenses(struct arena *arena, const Slot *slot)
{
    struct text all = {.arena = arena};
    PB_EACH (Shard, shard, slot, shards)
        if (shard->licenses[0])
            text_addf(&all, "%s,", shard->licenses);
    return all.length ? counts_write(arena, counts_read(arena, all.bytes)) : "";
}

uint32_t shard_largest_job(const Shard *shard)
{
    return shard->largest_job ? shard->largest_job : shard->node_count;
}

uint32_t slot_largest_job(const Slot *slot)
{
    uint32_t largest = 0;
    PB_EACH (Shard, shard, slot, shards)
        largest = MAX(largest, shard_largest_job(shard));
    return largest;
}

bool record_access_is_optional(const Record *record)
{
    const Access *access = record->spec->access;
    return record->spec->kind == KIND__MAINTENANCE && !access_needs_operator(access) &&
           !access->n_accounts && access->n_users == 1 &&
           text_equal(access->users[0], record->creator);
}

uint64_t record_cost(const Record *record)
{
    uint64_t cost = 0;
    PB_EACH (Slot, slot, record, slots)
        PB_EACH (Shard, shard, slot, shards)
            cost += money_for(shard->price, slot->end - slot->start);
    return cost;
}

uint64_t record_capacity_cost(const Record *record, int64_t now)
{
    uint64_t cost = 0;
    PB_EACH (Slot, slot, record, slots) {
        for (size_t i = 0; slot_is_booked(record, slot) && slot->start > now && i < slot->n_shards;
             i++)
            cost += money_for(slot->shards[i]->capacity_price,
                              MIN(slot->start - now, slot->shards[i]->capacity_ahead));
        now = MAX(now, slot->end);
    }
    return cost;
}

struct words record_jurors(struct arena *arena, const Record *record)
{
    struct words names = {0};
    for (size_t i = 0; i < (record->n_next_jury ? record->n_next_jury : record->n_jury); i++)
        words_add(arena, &names, (record->n_next_jury ? record->next_jury : record->jury)[i]->peer);
    return names;
}

bool need_is_named(const Need *need)
{
    return need->whole || (need->n_shares && !need->shares[0]->count && !need_has_no_nodes(need));
}

Share *need_share(const Need *need, const char *partition)
{
    PB_EACH (Share, share, need, shares)
        if (text_equal(share->partition, partition))
            return share;
    return NULL;
}

bool need_allows(const Need *need, const char *partition)
{
    if (need->n_partitions && !words_have(need->partitions, need->n_partitions, partition))
        return false;
    return !need->n_shares || need_share(need, partition) || need_share(need, "");
}

char *need_describe_size(struct arena *arena, const Need *need, uint32_t nodes)
{
    struct text text = {.arena = arena};
    if (need->filter->amount[0])
        text_addf(&text, "%s of %s", amount_describe(arena, need->filter->amount),
                  nodes == 1 ? "" : "each of ");
    if (!need_has_no_nodes(need) || !need->licenses[0])
        text_addf(&text, "%u node%s", nodes, text_plural(nodes));
    if (need->licenses[0]) {
        text_separate(&text, ", ");
        text_add(&text, counts_describe(arena, need->licenses));
    }
    return text.bytes;
}

char *need_hosts(struct arena *arena, const Need *need, const char *partition)
{
    const Share *here = need_share(need, partition), *anywhere = need_share(need, "");
    if (here && anywhere)
        return arena_printf(arena, "%s,%s", here->hosts, anywhere->hosts);
    return here ? here->hosts : anywhere ? anywhere->hosts : "";
}

struct words record_partitions(struct arena *arena, const Record *record)
{
    struct words names = {0};
    uint64_t *sizes = NULL;
    size_t size_count = 0;
    PB_EACH (Slot, slot, record, slots) {
        PB_EACH (Shard, shard, slot, shards) {
            if (!slot_is_booked(record, slot) || shard_is_absent(shard))
                continue;
            size_t at = 0;
            while (at < names.count && !text_equal(names.items[at], shard->partition))
                at++;
            if (at == names.count) {
                words_add(arena, &names, shard->partition);
                ARENA_PUSH(arena, sizes, size_count, 0);
            }
            uint64_t size = sizes[at] + shard->node_count;
            for (; at && sizes[at - 1] < size; at--) {
                sizes[at] = sizes[at - 1];
                names.items[at] = names.items[at - 1];
            }
            sizes[at] = size;
            names.items[at] = shard->partition;
        }
    }
    return names;
}

static void add_trouble(struct text *text, size_t *count, const Slot *slot, const char *where,
                        const char *why)
{
    if (!why[0] || ++*count > TROUBLES_NAMED_MAX)
        return;
    text_separate(text, "; ");
    if (slot->number)
        text_addf(text, "%s UTC: ", moment_short(text->arena, slot->start));
    text_addf(text, "%s%s%s", where, where[0] ? ": " : "", why);
}

char *record_trouble(struct arena *arena, const Record *record)
{
    struct text text = {.arena = arena};
    size_t count = 0;
    PB_EACH (Slot, slot, record, slots) {
        if (!slot_is_booked(record, slot) || slot->ended)
            continue;
        PB_EACH (Shard, shard, slot, shards)
            add_trouble(&text, &count, slot, shard->partition, shard->trouble);
        add_trouble(&text, &count, slot, "", slot->problem);
    }
    if (count > TROUBLES_NAMED_MAX)
        text_addf(&text, "; %zu more", count - TROUBLES_NAMED_MAX);
    return text_string(&text);
}

enum standing record_standing(struct arena *arena, const Record *record, int64_t now)
{
    /* The clock decides, so that a peer that is cut off from the owner still tells the truth. */
    if (record_is_closed(record) || record_is_over(record, now))
        return STANDING_OVER;
    if (record->phase == PHASE__REQUESTED)
        return STANDING_REQUESTED;
    if (record_trouble(arena, record)[0])
        return STANDING_DEGRADED;
    const Slot *slot = record_current_slot(record, now);
    return slot && slot->start <= now && now < slot->end ? STANDING_RUNNING : STANDING_CONFIRMED;
}

const char *record_state(struct arena *arena, const Record *record, int64_t now)
{
    static const char *const standings[] = {[STANDING_CONFIRMED] = "confirmed",
                                            [STANDING_RUNNING] = "running",
                                            [STANDING_DEGRADED] = "degraded",
                                            [STANDING_REQUESTED] = "requested"};
    static const char *const endings[] = {
        [PHASE__LIVE] = "finished",    [PHASE__FINISHED] = "finished",
        [PHASE__DELETED] = "deleted",  [PHASE__ABORTED] = "aborted",
        [PHASE__REQUESTED] = "lapsed", [PHASE__REJECTED] = "rejected",
        [PHASE__LAPSED] = "lapsed"};
    enum standing standing = record_standing(arena, record, now);
    return standing == STANDING_OVER ? endings[record->phase] : standings[standing];
}

const char *slot_state(struct arena *arena, const Record *record, const Slot *slot, int64_t now)
{
    if (record->phase != PHASE__LIVE)
        return record_state(arena, record, now);
    if (slot->ended || slot->end <= now)
        return "finished";
    bool has_trouble = slot->problem[0];
    PB_EACH (Shard, shard, slot, shards)
        has_trouble |= shard->trouble[0] != '\0';
    return has_trouble ? "degraded" : slot->start <= now ? "running" : "confirmed";
}

static int by_id_then_newest(const void *left, const void *right)
{
    const Record *a = *(Record *const *)left, *b = *(Record *const *)right;
    int order = strcmp(a->id, b->id);
    return order ? order : stamp_compare(stamp_from(b->stamp), stamp_from(a->stamp));
}

size_t records_keep_newest(Record **records, size_t count)
{
    size_t kept = 0;
    if (count)
        qsort(records, count, sizeof(Record *), by_id_then_newest);
    for (size_t i = 0; i < count; i++)
        if (!kept || !text_equal(records[kept - 1]->id, records[i]->id))
            records[kept++] = records[i];
    return kept;
}

static int by_start(const void *left, const void *right)
{
    const Slot *a = *(Slot *const *)left, *b = *(Slot *const *)right;
    return (a->start > b->start) - (a->start < b->start);
}

void slots_sort(Slot **slots, size_t count)
{
    if (count)
        qsort(slots, count, sizeof(Slot *), by_start);
}

const char *kind_name(Kind kind)
{
    static const char *const names[] = {"advance", "standing", "maintenance", "job"};
    return names[kind];
}

char *record_native_tag(struct arena *arena, const char *id, uint32_t slot)
{
    return slot ? arena_printf(arena, "%s.%u", id, slot) : arena_strdup(arena, id);
}

uint32_t record_slot_of_tag(const char *tag, const char *id)
{
    uint64_t slot = 0;
    const char *rest = text_starts(tag, id) ? tag + strlen(id) : "";
    return *rest && text_to_number(rest + 1, UINT32_MAX, &slot) ? (uint32_t)slot : 0;
}

bool record_has_token(const Record *record, uint64_t token)
{
    PB_EACH (HistoryEntry, item, record, history)
        if (token && item->token == token)
            return true;
    return false;
}

char kind_letter(Kind kind)
{
    return "RSMJ"[kind];
}

Kind kind_of_bare_id(const char *id)
{
    Kind kind = KIND__ADVANCE;
    while (kind < KIND__JOB && kind_letter(kind) != id[0])
        kind++;
    return kind;
}

static bool refuse(Failure *failure, const char *code, char *message)
{
    failure->status = FAILURE__STATUS__REFUSED;
    failure->code = pb_text(code);
    failure->message = message;
    return false;
}

bool record_check_changeable(struct arena *arena, const Record *record, Answer answer, bool is_over,
                             uint64_t revision, int64_t now, Failure *failure)
{
    const char *id = record->id, *by = record->petition->answered_by;
    bool waits = record->phase == PHASE__REQUESTED && !record_is_over(record, now);
    if (answer && !waits)
        return refuse(failure, "not_requested",
                      arena_printf(arena, "%s is %s, and does not wait for an answer%s%s", id,
                                   record_state(arena, record, now),
                                   by[0] ? ": it has one from " : "", by));
    if (waits && !answer)
        return refuse(failure, "requested",
                      arena_printf(arena,
                                   "%s is a request, and cannot be changed; delete it and ask "
                                   "again. An operator can approve it with changes",
                                   id));
    if (!waits && (is_over || record->phase != PHASE__LIVE))
        return refuse(failure, "over",
                      arena_printf(arena, "%s is %s, and cannot be changed", id,
                                   record_state(arena, record, now)));
    return revision == record->revision ||
           refuse(failure, RECORD_OUTDATED,
                  arena_printf(arena,
                               "someone else changed %s meanwhile; look at it, and try again", id));
}
